import { Command } from 'commander';
import type { ViewDefinition } from '../../api/index.js';
import { drawList } from '../output/list.js';
import { commandGroup, deleteCommand, reportCommand } from './report-command.js';

export function viewCommand(): Command {
  const set = new Command('set')
    .description('create or replace a view')
    .argument('<name>', 'by which queries read it')
    .argument('<sql>', 'one SELECT, which may have parameters such as {customer:String}')
    .option('--description <text>', 'for those who query it');
  return commandGroup('view', 'set, list and delete views', [
    reportCommand(set, {
      example: 'view set errors "SELECT * FROM web WHERE status >= 500" --data ./data',
      run: (store, { description }: Omit<ViewDefinition, 'sql'>, name, sql) =>
        store.setView(name, { sql, description }),
      describe: ({ name }) => `Set the view ${name}.`,
    }),
    reportCommand(new Command('list').description('list the views; --json has their SQL'), {
      example: 'view list --data ./data',
      run: (store) => store.views(),
      describe: (views) =>
        drawList(views, 'There are no views.', {
          name: ({ name }) => name,
          parameters: ({ parameters }) =>
            Object.entries(parameters)
              .map((pair) => pair.join(':'))
              .join(' '),
          description: ({ description }) => description,
        }),
    }),
    deleteCommand('view', 'delete a view', (store, name) => store.deleteView(name)),
  ]);
}
