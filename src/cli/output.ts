import { styleText } from 'node:util';
import type { Hold } from '../engine/report.ts';
import { hidePasswords, toShelflifeError } from '../policy/error.ts';

type Style = Parameters<typeof styleText>[0];

/** Colours text if stdout is a terminal and NO_COLOR is not set. */
export function paint(style: Style, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;
}

/** Text from a database or a config, made safe to show: one line, with nothing that a terminal would obey. */
export function plain(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (char) => `\\u{${char.charCodeAt(0).toString(16)}}`);
}

export function print(text = ''): void {
  process.stdout.write(`${text}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, (_key, item: unknown) => (typeof item === 'bigint' ? String(item) : item), 2));
}

/** What is wrong about a policy or collection, with the fix under it. */
export function printNote(
  style: Style,
  subject: string,
  { message, hint }: { message: string; hint?: string | undefined },
): void {
  print(`${paint(style, plain(subject))}: ${plain(message)}`);
  if (hint) print(`  ${paint('dim', plain(hint))}`);
}

/** One line on stderr, and with `json` the same on stdout. Gives the exit status. */
export function printError(thrown: unknown, json: boolean): number {
  const { code, message, hint } = toShelflifeError(thrown);
  process.stderr.write(`shelflife: ${plain(hidePasswords([message, hint].filter(Boolean).join(' ')))}\n`);
  if (json) printJson({ error: { code, message, hint } });
  return code === 'CONFIG' || code === 'USAGE' ? 2 : 1;
}

export function printHold(policy: string, { fingerprint, message, hint }: Hold): void {
  printNote('yellow', policy, { message: `Held (fingerprint ${fingerprint}). ${message}`, hint });
}
