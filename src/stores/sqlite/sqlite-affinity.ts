import { ShelflifeError } from '../../policy/error.ts';
import type { Condition, Scalar } from '../../policy/where.ts';

/** What a column does to a value on its way in: turns numbers into text, text that spells a number into one, or nothing. */
export type Affinity = 'text' | 'number' | 'none';

/** SQLite's own rules for a declared type, in their order. `ANY` converts only outside a STRICT table. */
export function affinityOf(type: string): Affinity {
  if (/INT/i.test(type)) return 'number';
  if (/CHAR|CLOB|TEXT/i.test(type)) return 'text';
  return /BLOB|^(ANY)?$/i.test(type) ? 'none' : 'number';
}

/** What the column would hold in place of a value that it cannot hold. Empty if it can. */
function storedAs(affinity: Affinity, value: Scalar): Scalar[] {
  if (affinity === 'text' && typeof value === 'number') return [String(value)];
  if (affinity === 'text' && typeof value === 'boolean') return [String(value), String(Number(value))];
  return affinity === 'number' && typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value) ? [Number(value)] : [];
}

/** `$ne: 7` on a TEXT column spares the text '7' in SQL. Here it would spare nothing, and those rows would go. */
export function refuseIdleException(column: string, affinity: Affinity, { operator, value }: Condition): void {
  if (operator !== '$ne' && operator !== '$nin') return;
  const listed: Scalar[] = [value].flat();
  for (const one of listed) {
    const stored = storedAs(affinity, one);
    if (stored.length === 0 || stored.some((twin) => listed.includes(twin))) continue;
    const [shown, kind] = [JSON.stringify(one), affinity === 'text' ? 'as text, in quotes' : 'as a number'];
    throw new ShelflifeError(
      'UNSUPPORTED',
      `The column "${column}" never holds ${shown}, as its type converts that, so \`${operator}\` would spare no row by it.`,
      { hint: `In \`where\`, write what the column holds ${kind}.` },
    );
  }
}
