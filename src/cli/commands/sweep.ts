import type { Command } from 'commander';
import type { PolicyReport, SweepReport } from '../../engine/report.ts';
import { counted } from '../../engine/wording.ts';
import { formatDuration } from '../../policy/duration.ts';
import { print, printHold, printJson, printNote } from '../output.ts';
import { showProgress } from '../progress.ts';
import { interruption, requirePolicies, withShelf } from '../session.ts';
import { type Cell, countCell, stateCell, table } from '../table.ts';

interface Options {
  dryRun?: boolean;
  yes?: boolean;
  budget?: string;
}

function printNotes({ policy, state, hold, error, stuck, children, partitions }: PolicyReport): void {
  if (error) printNote('red', policy, error);
  if (hold) printHold(policy, hold);
  if (state === 'stopped') printNote('yellow', policy, { message: 'Stopped early. The next sweep goes on from here.' });
  if (state === 'waiting') printNote('yellow', policy, { message: 'It is outside its window.' });
  if (state === 'paused')
    printNote('yellow', policy, { message: 'It is paused.', hint: '`shelflife resume` restarts it.' });
  if (children) printNote('dim', policy, { message: `${counted(children, 'child', 'children')} would go too.` });
  if (partitions) printNote('dim', policy, { message: `Dropped ${counted(partitions.length, 'partition')}.` });
  for (const { attention, message, hint, ids } of stuck) {
    const examples = ids.length > 0 ? ` For example: ${ids.join(', ')}.` : '';
    printNote(attention ? 'yellow' : 'dim', policy, { message: message + examples, hint });
  }
}

function printReport({ policies, dryRun, removed, took, usage }: SweepReport): void {
  const row = ({ policy, state, removed, left, leftAtLeast, stuck }: PolicyReport): Cell[] => [
    policy,
    stateCell(state),
    ...(dryRun ? [] : [removed]),
    countCell(left, leftAtLeast),
    countCell(
      stuck.reduce((sum, { count }) => sum + count, 0),
      stuck.some(({ atLeast }) => atLeast),
    ),
  ];
  print(
    table(
      ['policy', 'state', ...(dryRun ? ['would remove'] : ['removed', 'left']), 'cannot expire'],
      policies.map(row),
    ),
  );
  print();
  policies.forEach(printNotes);
  print(
    dryRun ? 'This was a dry run: nothing has changed.' : `Removed ${counted(removed)} in ${formatDuration(took, 2)}.`,
  );
  if (usage) {
    const operations = `${counted(usage.reads, 'read')}, ${counted(usage.writes, 'write')} and ${counted(usage.deletes, 'delete')}`;
    print(dryRun ? `A sweep would be billed for about ${operations}.` : `Billed for ${operations}.`);
  }
}

export function define(command: Command): void {
  command
    .option('--dry-run', 'count what would go, and change nothing')
    .option('-y, --yes', 'approve policies that are held')
    .option('--budget <duration>', 'stop cleanly after this long, as in 50s')
    .action(() =>
      withShelf<Options>(command, async ({ shelf, options: { dryRun, yes, budget, json } }) => {
        requirePolicies(shelf);
        const progress = showProgress('removed');
        shelf.on('progress', ({ policy, removed, ...figures }) =>
          progress.update(policy, { done: removed, ...figures }),
        );
        const report = await shelf
          .sweep({ dryRun, approve: yes, budget, signal: interruption() })
          .finally(progress.stop);
        (json ? printJson : printReport)(report);
        return report.ok;
      }),
    );
}
