import { ShelflifeError } from './error.ts';
import { nearest } from './suggest.ts';

/** What an option may hold, and the words for that. */
export type Kind = readonly [fits: (value: unknown) => boolean, words: string];

export const isGroup = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === '[object Object]';

export const FLAG: Kind = [(value) => typeof value === 'boolean', 'true or false'];
export const TEXT: Kind = [(value) => typeof value === 'string', 'text'];
export const CALLBACK: Kind = [(value) => typeof value === 'function', 'a function'];
export const SIGNAL: Kind = [(value) => value instanceof AbortSignal, 'an AbortSignal'];
export const GROUP: Kind = [isGroup, 'an object'];
export const LIST: Kind = [Array.isArray, 'an array'];
/** For an option whose own reader refuses what it cannot use. */
export const READ_LATER: Kind = [() => true, 'anything'];

export function checkValue(name: string, value: unknown, [fits, words]: Kind): void {
  if (fits(value)) return;
  throw new ShelflifeError('USAGE', `This is not a valid \`${name}\`.`, { hint: `It must be ${words}.` });
}

const listed = (kinds: object): string => `The options are { ${Object.keys(kinds).join(', ')} }.`;

/** JavaScript has no type checker, and a misspelt `dryRun` must not pass for a real sweep. */
export function checkedOptions<T extends object>(options: T, kinds: Readonly<Record<keyof T, Kind>>): T {
  if (!isGroup(options)) {
    throw new ShelflifeError('USAGE', 'The options must be an object.', { hint: listed(kinds) });
  }
  for (const name of Object.keys(options)) {
    if (!Object.hasOwn(kinds, name)) {
      const meant = nearest(name, Object.keys(kinds));
      throw new ShelflifeError('USAGE', `Unknown option "${name}".`, {
        hint: meant ? `Did you mean "${meant}"?` : listed(kinds),
      });
    }
    const value = options[name as keyof T];
    if (value !== undefined) checkValue(name, value, kinds[name as keyof T]);
  }
  return options;
}
