/** Sorts after every character of a key. */
export const AFTER_ALL = '\u{10FFFF}';

/** Any string as an `_id`, one to one. UTF-8 would turn every lone surrogate into the same U+FFFD. */
export function toKey(text: string): string {
  return text.replace(/[\p{Surrogate}\uFFFD\u{10FFFF}]/gu, (char) => `\uFFFD${char.codePointAt(0)};`);
}

export function fromKey(key: string): string {
  return key.replace(/\uFFFD(\d+);/g, (_, code) => String.fromCodePoint(Number(code)));
}
