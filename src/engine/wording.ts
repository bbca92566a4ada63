import { toShelflifeError } from '../policy/error.ts';
import type { Trouble } from './report.ts';

/** `1 record`, `12,000 records`. */
export function counted(count: number, noun = 'record', plural = `${noun}s`): string {
  return `${count.toLocaleString('en')} ${count === 1 ? noun : plural}`;
}

/** A name as one word of a shell command that people will paste. */
export function shellWord(name: string): string {
  return /^[\p{L}\d_][\p{L}\d_./-]*$/u.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`;
}

export function toTrouble(error: unknown): Trouble {
  const { code, message, hint } = toShelflifeError(error);
  return { code, message, hint };
}
