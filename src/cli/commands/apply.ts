import { createInterface } from 'node:readline';
import type { Command } from 'commander';
import type { ApplyReport } from '../../doctor/apply.ts';
import type { Plan } from '../../doctor/plan.ts';
import { counted } from '../../engine/wording.ts';
import { changeTable, findingsText, printFindings } from '../findings.ts';
import { print, printJson } from '../output.ts';
import { showProgress } from '../progress.ts';
import { requirePolicies, withShelf } from '../session.ts';

const QUICK = 2000;

interface Options {
  yes?: boolean;
  fix?: boolean;
}

/** The end of input, and Ctrl-C, mean no. */
function ask(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  return new Promise<boolean>((resolve) => {
    terminal
      .once('close', () => resolve(false))
      .question(question, (answer) => resolve(/^y(es)?$/i.test(answer.trim())));
  }).finally(() => terminal.close());
}

function printReport({ applied, left, problems, deploy }: ApplyReport): void {
  printFindings(problems);
  if (applied.length === 0) print(left.length > 0 ? 'Nothing was changed.' : 'There is nothing to change.');
  else
    print(
      `Made ${counted(applied.length, 'change')}${left.length > 0 ? `. These are left:\n\n${changeTable(left)}` : '.'}`,
    );
  if (applied.some(({ removes }) => removes > 0)) print('To remove the expired records, run: shelflife sweep');
  for (const command of deploy) print(`For the edited file to take effect, run: ${command}`);
}

export function define(command: Command): void {
  command
    .option('-y, --yes', 'do not ask first')
    .option('--fix', "also convert times that are stored in another format than the policy's")
    .action(() =>
      withShelf<Options>(command, async ({ shelf, options: { yes, fix, json } }) => {
        requirePolicies(shelf);
        let started = 0;
        const shown = new Set<string>();
        async function approve({ changes, problems }: Plan): Promise<boolean> {
          const text = `${changeTable(changes)}\n${findingsText(problems)}`;
          if (!json) process.stdout.write(text);
          else if (!yes && process.stdin.isTTY) process.stderr.write(text);
          for (const { message } of problems) shown.add(message);
          if (!yes && !process.stdin.isTTY) {
            process.stderr.write('shelflife: There is no terminal to ask at. To make these changes, add --yes.\n');
            return false;
          }
          const agreed = yes || (await ask(`Make ${counted(changes.length, 'change')}? [y/N] `));
          started = performance.now();
          return agreed;
        }
        const progress = showProgress('converted');
        function onProgress(policy: string, done: number): void {
          const elapsed = performance.now() - started;
          // The first page's count, as the only line of a quick run, would read as the total.
          if (elapsed > QUICK) progress.update(policy, { done, left: undefined, perSecond: (done * 1000) / elapsed });
        }
        const report = await shelf.apply({ fix, approve, onProgress }).finally(progress.stop);
        if (json) printJson(report);
        else printReport({ ...report, problems: report.problems.filter(({ message }) => !shown.has(message)) });
        return report.ok;
      }),
    );
}
