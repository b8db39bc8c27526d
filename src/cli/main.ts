#!/usr/bin/env node
import { codeOf, messageOf, TallyhouseError } from '../base/errors/tallyhouse-error.js';
import { newProgram } from './program.js';

function describeFailure(error: unknown): string {
  if (error instanceof TallyhouseError) {
    // The server keeps the cause of a failure for its log. Whoever can open the directory may see it.
    const isOurs = ['internal', 'unavailable', 'damaged'].includes(error.type) && error.cause !== undefined;
    return isOurs ? `${error.message}\n${messageOf(error.cause)}` : error.message;
  }
  return codeOf(error) === undefined && error instanceof Error ? String(error.stack) : messageOf(error);
}

try {
  await newProgram().parseAsync();
} catch (error) {
  console.error(`error: ${describeFailure(error)}`);
  process.exitCode = 1;
}
