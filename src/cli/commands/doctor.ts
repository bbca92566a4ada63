import type { Command } from 'commander';
import { findConfig } from '../../config/load-config.ts';
import type { DoctorReport } from '../../doctor/doctor.ts';
import { counted } from '../../engine/wording.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { printFindings } from '../findings.ts';
import { paint, plain, print, printJson } from '../output.ts';
import { withShelf } from '../session.ts';

function printReport({ ok, store, checked, findings }: DoctorReport): void {
  printFindings(findings);
  const count = (wanted: string): number => findings.filter(({ severity }) => severity === wanted).length;
  const rules = `${counted(checked.nativeTtls, 'native TTL')} and ${counted(checked.policies, 'policy', 'policies')}`;
  print(`Examined ${counted(checked.collections, 'collection')}, ${rules} in ${plain(store)}.`);
  print(
    ok
      ? paint('green', 'Nothing is wrong.')
      : `Found ${counted(count('error'), 'error')} and ${counted(count('warning'), 'warning')}.`,
  );
}

export function define(command: Command): void {
  command
    .argument('[store]', 'an address to examine, in place of the config')
    .option('--policies-only', 'leave out the collections that have no policy')
    .action((store: string | undefined) => {
      if (store === undefined && command.optsWithGlobals().config === undefined && !findConfig()) {
        throw new ShelflifeError('USAGE', 'There is no config here, and no store was given.', {
          hint: 'Name one, as in: shelflife doctor mongodb://localhost/app',
        });
      }
      return withShelf<{ policiesOnly?: boolean }>(
        command,
        async ({ shelf, options: { json, policiesOnly } }) => {
          const report = await shelf.doctor({ policiesOnly });
          (json ? printJson : printReport)(report);
          return report.ok;
        },
        store,
      );
    });
}
