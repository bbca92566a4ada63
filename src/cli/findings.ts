import type { Finding } from '../doctor/finding.ts';
import type { Change } from '../doctor/plan.ts';
import { paint, plain, print } from './output.ts';
import { table } from './table.ts';

const COLOURS = { error: 'red', warning: 'yellow', info: 'dim' } as const;
const INDENT = ' '.repeat(9);

export function printFindings(findings: readonly Finding[]): void {
  for (const { severity, code, database, collection, message, ids = [], fix } of findings) {
    const place = [database, collection].filter(Boolean).join('.');
    const heading = [place && paint('bold', plain(place)), paint('dim', `[${code}]`)].filter(Boolean).join('  ');
    print(`${paint(COLOURS[severity], severity.padEnd(INDENT.length))}${heading}`);
    print(INDENT + plain(message));
    if (ids.length > 0) print(`${INDENT}For example: ${plain(ids.join(', '))}`);
    print(`${INDENT}Fix: ${plain(fix)}\n`);
  }
}

/** The description comes last, so that a long one wraps without breaking the columns. */
export function changeTable(changes: readonly Change[]): string {
  const rows = changes.map(({ policy, collection, removes, description }) => [
    policy ?? collection,
    removes,
    description,
  ]);
  return `${table(['policy', 'would go at once', 'change'], rows)}\n`;
}
