import type { Command } from 'commander';
import type { Plan } from '../../doctor/plan.ts';
import { counted } from '../../engine/wording.ts';
import { changeTable, printFindings } from '../findings.ts';
import { print, printJson } from '../output.ts';
import { requirePolicies, withShelf } from '../session.ts';

function printPlan({ changes, problems }: Plan, fix: boolean): void {
  if (changes.length > 0) print(changeTable(changes));
  printFindings(problems);
  const how = `To make ${changes.length === 1 ? 'it' : 'them'}, run: shelflife apply${fix ? ' --fix' : ''}`;
  print(changes.length > 0 ? `${counted(changes.length, 'change')}. ${how}` : 'There is nothing to change.');
}

export function define(command: Command): void {
  command.option('--fix', 'also count the times that apply --fix would convert').action(() =>
    withShelf<{ fix?: boolean }>(command, async ({ shelf, options: { fix = false, json } }) => {
      requirePolicies(shelf);
      const plan = await shelf.plan({ fix });
      if (json) printJson(plan);
      else printPlan(plan, fix);
      return plan.ok;
    }),
  );
}
