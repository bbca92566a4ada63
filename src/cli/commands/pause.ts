import type { Command } from 'commander';
import { shellWord } from '../../engine/wording.ts';
import { plain, print, printJson } from '../output.ts';
import { withShelf } from '../session.ts';

export function define(command: Command): void {
  command.argument('<policy>').action((policy: string) =>
    withShelf(command, async ({ shelf, options }) => {
      await shelf.pause(policy);
      if (options.json) printJson({ policy, paused: true });
      else print(plain(`${policy} is paused on all workers. To restart it: shelflife resume ${shellWord(policy)}`));
      return true;
    }),
  );
}
