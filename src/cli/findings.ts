import type { Finding } from '../doctor/finding.ts';
import type { Change } from '../doctor/plan.ts';
import { paint, plain } from './output.ts';
import { table } from './table.ts';

const COLOURS = { error: 'red', warning: 'yellow', info: 'dim' } as const;
const INDENT = ' '.repeat(9);

function findingText({ severity, code, database, collection, message, ids = [], fix }: Finding): string {
  const place = [database, collection].filter(Boolean).join('.');
  const heading = [place && paint('bold', plain(place)), paint('dim', `[${code}]`)].filter(Boolean).join('  ');
  const lines = [message, ...(ids.length > 0 ? [`For example: ${ids.join(', ')}`] : []), `Fix: ${fix}`];
  const body = lines.map((line) => `${INDENT}${plain(line)}\n`).join('');
  return `${paint(COLOURS[severity], severity.padEnd(INDENT.length))}${heading}\n${body}\n`;
}

export const findingsText = (findings: readonly Finding[]): string => findings.map(findingText).join('');

export function printFindings(findings: readonly Finding[]): void {
  process.stdout.write(findingsText(findings));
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
