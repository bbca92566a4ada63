import type { Command } from 'commander';
import { plain, print, printJson } from '../output.ts';
import { withShelf } from '../session.ts';

export function define(command: Command): void {
  command.argument('<policy>').action((policy: string) =>
    withShelf(command, async ({ shelf, options }) => {
      await shelf.resume(policy);
      if (options.json) printJson({ policy, paused: false });
      else print(plain(`${policy} is no longer paused.`));
      return true;
    }),
  );
}
