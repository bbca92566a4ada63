import type { Command } from 'commander';
import { capitalized } from '../../doctor/finding.ts';
import { apart } from '../../doctor/native-meaning.ts';
import type { Core } from '../../engine/core.ts';
import { shellWord } from '../../engine/wording.ts';
import { plain, print, printJson, printNote } from '../output.ts';
import { withShelf } from '../session.ts';

/** A pause stops only shelflife. These are the database's own rules that go on deleting the policy's records. */
async function nativeRules(core: Core, name: string): Promise<{ message: string; hint: string }[]> {
  const policy = core.policy(name);
  if (policy.kind !== 'field') return [];
  const { native } = await core.store.inspector();
  // Pausing needs no right to read the native rules.
  const live = await native?.list(policy.collection).catch((error: unknown) => {
    if (policy.native) throw error;
  });
  return (live ?? [])
    .filter(({ where }) => !apart(where, policy.where))
    .map(({ title, removal }) => ({
      message: `${capitalized(title)} goes on deleting.`,
      hint: `To stop it too: ${removal}`,
    }));
}

export function define(command: Command): void {
  command.argument('<policy>').action((policy: string) =>
    withShelf(command, async ({ shelf, core, options }) => {
      await shelf.pause(policy);
      if (!options.json)
        print(plain(`${policy} is paused on all workers. To restart it: shelflife resume ${shellWord(policy)}`));
      const warnings = await nativeRules(core, policy);
      if (options.json) printJson({ policy, paused: true, warnings });
      else for (const warning of warnings) printNote('yellow', policy, warning);
      return warnings.length === 0;
    }),
  );
}
