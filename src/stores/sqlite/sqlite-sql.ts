/** A piece of SQL, and the values of its `?`s. */
export interface Sql {
  readonly sql: string;
  readonly params: readonly unknown[];
}

/** A name in SQL. In double quotes, SQLite may read a name that it does not know as a string; in these, never. */
export const quote = (name: string): string => `\`${name.replaceAll('`', '``')}\``;

/** A value in SQL, for indexes and views, which take no parameters. */
export function literal(value: string | number): string {
  if (typeof value === 'number') return String(value);
  const text = `'${value.replaceAll("'", "''")}'`;
  return value.includes('\0') ? `(${text.replaceAll('\0', "' || char(0) || '")})` : text;
}

export const allOf = (terms: readonly string[]): string => terms.join(' AND ') || '1';

/** SQLite ignores the case of ASCII letters in names, and of no others. */
export const foldName = (name: string): string => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

/** The driver binds every number as a float, which a TEXT column would turn into '5.0'. */
export const bindable = (value: unknown): unknown => (Number.isSafeInteger(value) ? BigInt(value as number) : value);

/** An integer that was read as a bigint, as a number if that loses nothing. */
export const narrowed = (value: unknown): unknown =>
  typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : value;

/** SQLite's clock in milliseconds, in a form that old versions read too. It stands still within a statement. */
export const NOW = "CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)";
