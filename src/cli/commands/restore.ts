import type { Command } from 'commander';
import type { RestoreOptions, RestoreReport } from '../../archive/restore.ts';
import { counted } from '../../engine/wording.ts';
import { plain, print, printJson, printNote } from '../output.ts';
import { showProgress } from '../progress.ts';
import { interruption, withShelf } from '../session.ts';

type Options = Pick<RestoreOptions, 'id' | 'from' | 'to' | 'into' | 'ttl' | 'dryRun'>;

function printReport(report: RestoreReport, { id, into }: Options): void {
  const { policy, dryRun, found, restored, existing, children, childrenLeft } = report;
  for (const { file, message } of report.damaged) printNote('red', file, { message: `Damaged. ${message}` });
  for (const { count, ids, message, hint } of report.refused) {
    printNote('red', policy, { message: `Refused ${counted(count)}, such as ${ids.join(', ')}. ${message}`, hint });
  }
  if (report.stopped) printNote('yellow', policy, { message: 'Stopped early. Run it again to go on.' });
  else if (found === 0) print(plain(`No archived record ${id === undefined ? 'matches' : `has the id "${id}"`}.`));
  if (existing > 0) print(`Passed over ${counted(existing)} whose id or unique key is in use.`);
  if (childrenLeft > 0) {
    print(`Passed over ${counted(childrenLeft, 'child', 'children')} whose parent is not back in its own collection.`);
  }
  const what = counted(restored) + (children > 0 ? ` and ${counted(children, 'child', 'children')}` : '');
  const where = into === undefined ? '' : ` into ${plain(into)}`;
  print(dryRun ? `Would restore ${what}${where}. Nothing has changed.` : `Restored ${what}${where}.`);
}

export function define(command: Command): void {
  command
    .argument('<policy>')
    .option('--id <id>', 'only the record with this id, and its children')
    .option('--from <time>', 'only records removed at or after this time')
    .option('--to <time>', 'only records removed at or before this time')
    .option('--into <collection>', 'put them in another collection')
    .option('--ttl <duration>', 'give them a new life from now, as in 7d')
    .option('--dry-run', 'count what would be restored, and change nothing')
    .action((policy: string) =>
      withShelf<Options>(command, async ({ shelf, options: { id, from, to, into, ttl, dryRun, json } }) => {
        const progress = showProgress('seen to');
        const started = performance.now();
        const onProgress: RestoreOptions['onProgress'] = ({ done, total }) => {
          const elapsed = performance.now() - started;
          if (elapsed < 500 || done === 0) return;
          progress.update(policy, { done, left: total - done || undefined, perSecond: (done / elapsed) * 1000 });
        };
        const report = await shelf
          .restore(policy, { id, from, to, into, ttl, dryRun, onProgress, signal: interruption() })
          .finally(progress.stop);
        if (json) printJson(report);
        else printReport(report, { id, into });
        return report.ok;
      }),
    );
}
