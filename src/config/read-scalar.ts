import type { Scalar } from 'yaml';
import type { ConfigPath } from '../policy/config-error.ts';

export type Refuse = (message: string, hint: string) => never;

const SWITCHES = new Set<unknown>(['native', 'cleanOnWrite', 'stamp']);
/** What YAML reads as text, but was written as a list, a comment, a line's end or code: `true,` or `ObjectId("…")`. */
const OTHER_SYNTAX =
  /[,;，；、`]|\s\/[/*]|^(true|false|null|-?[\d.]+)[#/]\D|^(new )?\w+\(.*\)$|^\/.+\/[gim]+$|^\/\^|^undefined$/i;

/** Swaps the braces of `${NAME}` for private characters, so that it can stand inside YAML's own `{ }` and `[ ]`. */
export function maskVariables(text: string): string {
  return text.replace(/\$\{([^{}\n]{0,200})\}/g, '$\ue000$1\ue001');
}

/** Fills in the environment. This comes after parsing, so that a value is only ever text. `$${` is a literal `${`. */
export function unmask(text: string, refuse: Refuse): string {
  if (text.includes('\ufffd') || text.includes('\0')) refuse('This text is not UTF-8.', 'Save the file as UTF-8.');
  return text.replace(/(\$?)\$\ue000([^\ue001]*)\ue001/g, (_all, escaped: string, inner: string) => {
    if (escaped) return `\${${inner}}`;
    const name = inner.trim();
    if (!/^\w+$/.test(name))
      refuse('A variable holds a name and nothing else.', 'There are no defaults: set it instead.');
    const value = process.env[name];
    return (
      value || refuse(`The environment variable ${name} is ${value === '' ? 'empty' : 'not set'}.`, `Set ${name}.`)
    );
  });
}

/** A value in `where` is compared exactly, and a misread legal hold deletes: so nothing there is guessed. */
function readCondition({ value, source = '', type }: Scalar, refuse: Refuse): unknown {
  if (type === 'PLAIN' && /^(yes|no|on|off)$/i.test(source)) {
    refuse(`${source} could be text or a truth value.`, `Write true, false or "${source}".`);
  }
  if (type === 'PLAIN' && typeof value === 'string' && OTHER_SYNTAX.test(source)) {
    refuse(
      `${source} would be compared as one piece of text.`,
      'Write one plain value, and start a comment with " #". If you mean this text, put it in quotes.',
    );
  }
  if (typeof value === 'number' && /^[+-]?0[\dxo]|^\+|^\d+e\d+$/i.test(source)) {
    refuse(`${source} could be text or the number ${value}.`, `Write ${value} or "${source}".`);
  }
  return typeof value === 'string' ? unmask(type === 'PLAIN' ? value.trim() : value, refuse) : value;
}

export function readScalar(node: Scalar, path: ConfigPath, refuse: Refuse): unknown {
  const { value, source = '', type } = node;
  if (type === 'PLAIN' && /^[“”‘’„«「]/.test(source)) refuse('These are curly quotes.', 'Use straight ones, or none.');
  if (type === 'PLAIN' && source.includes('：') && path.length < 3) {
    refuse('This is a full-width colon.', 'Use a plain colon and a space.');
  }
  if (path[2] === 'where') return readCondition(node, refuse);
  if (value === null) return null;

  // Everywhere else the key says what kind of value it takes, however YAML would read it.
  const text = unmask(source, refuse).trim();
  const key = path.length === 3 ? path[2] : undefined;
  if (SWITCHES.has(key) && /^(true|yes|on|false|no|off)$/i.test(text)) return /^(true|yes|on)$/i.test(text);
  if (key === 'concurrency' && /^\d+(\.0*)?$/.test(text)) return Number(text);
  return typeof value === 'boolean' ? value : text;
}
