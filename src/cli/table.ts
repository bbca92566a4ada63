import Table from 'cli-table3';
import { paint, plain } from './output.ts';

/** Numbers are grouped and set to the right. Text is made plain, unless it is already `{ painted }`. */
export type Cell = string | number | undefined | { painted: string };

const EDGES = ['top', 'bottom', 'mid'].flatMap((edge) => [edge, `${edge}-mid`, `${edge}-left`, `${edge}-right`]);
const NO_LINES = Object.fromEntries([...EDGES, 'left', 'left-mid', 'right', 'right-mid', 'middle'].map((c) => [c, '']));

/** Aligned columns with no rules, whatever the width of the characters. */
export function table(head: readonly string[], rows: readonly (readonly Cell[])[]): string {
  const drawn = new Table({
    head: head.map((title) => paint('bold', title)),
    chars: NO_LINES,
    colAligns: head.map((_, column) => (rows.some((row) => typeof row[column] === 'number') ? 'right' : 'left')),
    style: { head: [], border: [], 'padding-left': 0, 'padding-right': 2 },
  });
  const show = (cell: Cell = '-'): string =>
    typeof cell === 'object' ? cell.painted : typeof cell === 'number' ? cell.toLocaleString('en') : plain(cell);
  for (const row of rows) drawn.push(row.map(show));
  return drawn.toString().replace(/ +$/gm, '');
}

const COLOURS = { done: 'green', active: 'green', failed: 'red', blocked: 'red' } as const;

export function stateCell(state: string): Cell {
  return { painted: paint(COLOURS[state as keyof typeof COLOURS] ?? 'yellow', state) };
}

/** A count that may have stopped at a bound. */
export function countCell(count: number | undefined, atLeast = false): Cell {
  return atLeast ? `${count?.toLocaleString('en')}+` : count;
}
