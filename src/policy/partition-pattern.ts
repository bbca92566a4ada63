import { ShelflifeError } from './error.ts';
import { nearest } from './suggest.ts';

/** From the longest period to the shortest. */
const CALENDAR = ['yyyy', 'MM', 'dd', 'HH'] as const;
const TOKENS = [...CALENDAR, 'millis', 'seconds'] as const;
export type Token = (typeof TOKENS)[number];

/** The numbers in a name. */
export type NameParts = Partial<Record<Token, number>>;

export interface PartitionPattern {
  /** Without a slash at either end, as a path may be written. */
  readonly text: string;
}

const TOKEN = /\{([^{}]*)\}/g;
const DIGITS: Record<Token, string> = {
  yyyy: '\\d{4}',
  MM: '\\d\\d',
  dd: '\\d\\d',
  HH: '\\d\\d',
  millis: '[1-9]\\d{11,13}',
  seconds: '[1-9]\\d{8,10}',
};

const tokensOf = (text: string): Token[] => [...text.matchAll(TOKEN)].map(([, token]) => token as Token);

/** Refuses a pattern whose names would not each stand for one period. */
export function parsePattern(text: string): PartitionPattern {
  const refuse = (message: string, hint: string): never => {
    throw new ShelflifeError('CONFIG', message, { hint });
  };
  const example = 'Write it like "logs_{yyyy}{MM}{dd}".';
  const tokens = tokensOf(text);
  for (const token of tokens.filter((one) => !TOKENS.includes(one))) {
    const meant = nearest(token, TOKENS);
    refuse(`{${token}} is not part of a time.`, meant ? `Did you mean {${meant}}?` : `Use {${TOKENS.join('} {')}}.`);
  }
  if (/[{}]/.test(text.replace(TOKEN, ''))) refuse('The pattern has a brace with no partner.', example);
  const unit = TOKENS.findLast((token) => tokens.includes(token)) ?? refuse('The pattern holds no time.', example);
  if (unit === 'millis' || unit === 'seconds') {
    if (tokens.length > 1) refuse(`{${unit}} is a whole time by itself.`, 'Remove the other parts in braces.');
  } else {
    const missing = CALENDAR.slice(0, CALENDAR.indexOf(unit)).find((token) => !tokens.includes(token));
    if (missing) refuse(`With {${unit}} but no {${missing}}, old and new records would share a name.`, example);
  }
  return { text: text.replace(/^\/+|\/+$/g, '') };
}

/** The text before the first token. */
export const prefixOf = (pattern: string): string => pattern.replace(/\{.*/s, '');

/** Reads names by a pattern, or by its first levels. A name must match whole, and agree where a token comes twice. */
export function nameReader(pattern: string): (name: string) => NameParts | undefined {
  const tokens = tokensOf(pattern);
  const source = pattern
    .split(TOKEN)
    .map((piece, at) => (at % 2 ? `(${DIGITS[piece as Token]})` : piece.replace(/[\\^$.*+?()[\]|]/g, '\\$&')));
  const whole = new RegExp(`^${source.join('')}$`);
  return (name) => {
    const numbers = whole.exec(name)?.slice(1).map(Number);
    if (!numbers) return undefined;
    const parts: NameParts = Object.fromEntries(tokens.map((token, at) => [token, numbers[at]]));
    return tokens.every((token, at) => parts[token] === numbers[at]) ? parts : undefined;
  };
}

export function writeName(pattern: PartitionPattern, parts: NameParts): string {
  return pattern.text.replace(TOKEN, (_, token: Token) => String(parts[token]).padStart(2, '0'));
}
