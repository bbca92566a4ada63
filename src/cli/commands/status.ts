import type { Command } from 'commander';
import type { PolicyStatus, Status } from '../../engine/report.ts';
import { isBehind } from '../../engine/status.ts';
import { adviceWhenBehind } from '../../engine/tenure.ts';
import { counted, shellWord } from '../../engine/wording.ts';
import { formatDuration } from '../../policy/duration.ts';
import type { Policy } from '../../policy/policy.ts';
import { formatTime } from '../../policy/time-zone.ts';
import { plain, print, printHold, printJson, printNote } from '../output.ts';
import { withShelf } from '../session.ts';
import { type Cell, countCell, stateCell, table } from '../table.ts';

const HISTORY_SHOWN = 5;

function printNotes(status: PolicyStatus, policy: Policy): void {
  const { hold, error, outbox, worker, lateness = 0 } = status;
  if (error) printNote('red', policy.name, error);
  if (hold) printHold(policy.name, hold);
  if (isBehind(status)) {
    const hint = worker
      ? adviceWhenBehind(policy)
      : 'No worker runs it. Start `shelflife run`, or run `shelflife sweep`.';
    printNote('yellow', policy.name, { message: `Its oldest record is ${formatDuration(lateness, 2)} overdue.`, hint });
  }
  if (outbox?.parked) {
    const hint = `Fix what refuses them, then run: shelflife retry ${shellWord(policy.name)}`;
    printNote('yellow', policy.name, {
      message: `${counted(outbox.parked)} could not be delivered, and are parked.`,
      hint,
    });
  }
}

function printStatus({ store, now, policies, workers, history }: Status, policy: (name: string) => Policy): void {
  const names = new Map<string | undefined, string>(workers.map(({ id, host, pid }) => [id, `${host} (pid ${pid})`]));
  const withOutbox = policies.some(({ outbox }) => outbox);
  const row = (one: PolicyStatus): Cell[] => [
    one.policy,
    stateCell(one.state),
    countCell(one.backlog, one.backlogAtLeast),
    one.lateness === undefined ? undefined : formatDuration(one.lateness, 2),
    ...(withOutbox ? [one.outbox?.waiting, one.outbox?.parked] : []),
    names.get(one.worker),
  ];
  print(`${plain(store)} at ${formatTime(now)}\n`);
  print(
    table(
      ['policy', 'state', 'backlog', 'lateness', ...(withOutbox ? ['outbox', 'parked'] : []), 'worker'],
      policies.map(row),
    ),
  );
  print();
  for (const one of policies) printNotes(one, policy(one.policy));
  const worker = ({ id, startedAt, policies: owned }: Status['workers'][number]): Cell[] => [
    names.get(id),
    formatTime(startedAt),
    owned.length,
  ];
  print(workers.length > 0 ? table(['worker', 'started', 'policies'], workers.map(worker)) : 'No worker is running.');
  if (history.length === 0) return;
  const entries = history
    .slice(0, HISTORY_SHOWN)
    .map(({ at, policy, what, detail }) => [formatTime(at), policy, `${what} ${detail}`]);
  print(`\n${table(['when', 'policy', 'what'], entries)}`);
}

export function define(command: Command): void {
  command.action(() =>
    withShelf(command, async ({ shelf, core, options }) => {
      const status = await shelf.status();
      if (options.json) printJson(status);
      else printStatus(status, (name) => core.policy(name));
      return status.ok;
    }),
  );
}
