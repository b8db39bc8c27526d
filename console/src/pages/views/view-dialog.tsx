import type { ReactNode } from 'react';
import type { ViewInfo } from '../../../../src/index.js';
import { call } from '../../api/request.js';
import { Input, type ReadField } from '../../ui/controls.js';
import { FormDialog } from '../../ui/dialog.js';

const LABELS = { name: 'Name', sql: 'SQL', description: 'Description' };

interface ViewDialogProps {
  /** Absent for a new one. */
  readonly view?: ViewInfo;
  readonly onClose: () => void;
}

export function ViewDialog({ view, onClose }: ViewDialogProps): ReactNode {
  async function save(field: ReadField): Promise<void> {
    const name = view?.name ?? field('name')?.trim() ?? '';
    // Saving replaces whatever has the name, so it must be what this dialog has shown.
    const stored = (await call('GET /v1/views', {})).views.find((each) => each.name === name);
    if (stored !== undefined && stored.sql !== view?.sql)
      throw new Error(
        view === undefined
          ? `There is a view "${name}" already. Choose another name.`
          : 'Someone has changed this view meanwhile. Copy your text, and open the view again.',
      );
    const body = { sql: field('sql') ?? '', description: field('description') };
    await call('PUT /v1/views/{name}', { path: { name }, body });
  }
  return (
    <FormDialog
      title={view ? `Change the view ${view.name}` : 'New view'}
      verb="Save"
      labels={LABELS}
      change={save}
      onClose={onClose}
    >
      {view === undefined && <Input label="Name" name="name" required />}
      <Input label="Description" name="description" defaultValue={view?.description} />
      <label className="field">
        <span>SQL</span>
        <textarea className="code" name="sql" rows={8} required spellCheck={false} defaultValue={view?.sql} />
      </label>
      <p className="note">
        One SELECT. It may have parameters, such as <code>{'{least:UInt64}'}</code>.
      </p>
      {view?.manage && (
        <p className="note">
          It belongs to the team of {view.manage.join(', ')}. If an admin saves it, it becomes the admins'.
        </p>
      )}
    </FormDialog>
  );
}
