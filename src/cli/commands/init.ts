import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import type { Command } from 'commander';
import { findConfig } from '../../config/load-config.ts';
import { type ConfigDraft, draftConfig } from '../../doctor/draft-config.ts';
import { counted } from '../../engine/wording.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { coreOf, shelflife } from '../../shelflife.ts';
import { DEFAULT_STORE } from '../../stores/open-store.ts';
import { plain, print, printJson } from '../output.ts';
import { addressFrom, type Globals } from '../session.ts';

const exists = (file: string): ShelflifeError =>
  new ShelflifeError('USAGE', `${file} is already there, and was not changed.`, {
    hint: 'Remove it, or name another file with --config.',
  });

function printDraft(file: string, { policies, guesses, variable }: ConfigDraft): void {
  const parts = [
    ...(policies.length > 0 ? [`${counted(policies.length, 'policy', 'policies')} from native TTL`] : []),
    ...(guesses.length > 0 ? [`${counted(guesses.length, 'guess', 'guesses')} in comments`] : []),
  ];
  print(`Wrote ${plain(file)}, with ${parts.join(' and ') || 'an example in comments'}.`);
  if (variable) print(`The address holds a password, so it was left out. Set ${variable} to it.`);
  print(`${policies.length > 0 ? 'Read the file' : 'Uncomment the policies that you want'}, then run: shelflife plan`);
}

export function define(command: Command): void {
  command
    .argument('[store]', `the database's address (default: ${DEFAULT_STORE})`)
    .action(async (store: string | undefined) => {
      const { config, json } = command.optsWithGlobals() as Globals;
      const file = config ?? findConfig() ?? 'shelflife.yaml';
      if (existsSync(file)) throw exists(file);
      if (/\.json$/i.test(file)) {
        throw new ShelflifeError('USAGE', 'JSON cannot hold the comments that init writes.', {
          hint: 'Name a .yaml file.',
        });
      }
      const baseDir = dirname(resolve(file));
      const address = store === undefined ? DEFAULT_STORE : addressFrom(baseDir, store);
      const shelf = shelflife({ store: address, baseDir, policies: {} });
      const draft = await draftConfig(coreOf(shelf), address, store === undefined).finally(() => shelf.close());
      await writeFile(file, draft.text, { flag: 'wx' }).catch((error: NodeJS.ErrnoException) => {
        if (error.code === 'EEXIST') throw exists(file);
        throw new ShelflifeError('USAGE', `${file} cannot be written (${error.code}).`, { hint: 'Check its folder.' });
      });
      if (json) printJson({ file, ...draft });
      else printDraft(file, draft);
    });
}
