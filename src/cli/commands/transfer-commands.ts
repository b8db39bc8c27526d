import type { Command } from 'commander';
import { exportCommand } from './export-command.js';
import { importCommand } from './import-command.js';
import { pullCommand } from './pull-command.js';

export const transferCommands = (): Command[] => [importCommand(), exportCommand(), pullCommand()];
