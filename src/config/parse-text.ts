import { isAlias, isMap, isNode, isScalar, isSeq, LineCounter, type Node, parseDocument, type YAMLMap } from 'yaml';
import type { ConfigPath } from '../policy/config-error.ts';
import { ShelflifeError } from '../policy/error.ts';
import { DEEPEST } from '../policy/validate.ts';
import { maskVariables, type Refuse, readScalar, unmask } from './read-scalar.ts';

/** Aliases can make a small file stand for an enormous value. */
const MOST_VALUES = 200_000;

const YAML_HINTS: Record<string, string> = {
  TAB_AS_INDENT: 'Indent the whole file with spaces, or all of it with tabs.',
  MULTIPLE_DOCS: 'Remove the second "---".',
  BAD_DQ_ESCAPE: "Put a Windows path in single quotes, or write it with '/'.",
};
const YAML_HINT = 'Check the indentation, and that each key is followed by a plain colon and a space.';

/** Undoes what editors and web pages do to layout, where it can mean only one thing. Lines keep their numbers. */
function tidyLayout(text: string): string {
  const spaced = text
    .replace(/\r\n?/g, '\n')
    // A pasted Markdown fence, and the comment lines of JSON.
    .replace(/^```\w* *$|^[ \t]*\/\/.*$/gm, '')
    .replace(/^[ \t\u00a0\u3000]+/gm, (indent) => indent.replaceAll('\u00a0', ' ').replaceAll('\u3000', '  '))
    .replace(/([:,{[-])[\u00a0\u3000]/g, (all, mark: string, at: number, whole: string) =>
      /["']/.test(whole.slice(Math.max(whole.lastIndexOf('\n', at), at - 200, 0), at)) ? all : `${mark} `,
    );
  // With tabs in some lines and spaces in others, the depth of a line depends on the editor.
  return /^ +[^\s#]/m.test(spaced) ? spaced : spaced.replace(/^\t+/gm, (tabs) => '    '.repeat(tabs.length));
}

/** Reads YAML or JSON, with `${NAME}` filled in, and remembers on which line each value stands. */
export function parseConfigText(text: string, file: string): { value: unknown; lineOf(path: ConfigPath): number } {
  const lineCounter = new LineCounter();
  const refuseAt =
    (offset: number): Refuse =>
    (message, hint) => {
      throw new ShelflifeError('CONFIG', `${file}:${lineCounter.linePos(offset).line}: ${message}`, { hint });
    };
  const refuseNode = (node: unknown): Refuse => refuseAt((isNode(node) && node.range?.[0]) || 0);
  const tooDeep = (refuse: Refuse): never => refuse(`This is nested over ${DEEPEST} deep.`, 'Flatten it.');

  // The parser's own test for repeated keys takes quadratic time, and its pretty errors quote lines with secrets.
  const document = parseDocument(maskVariables(tidyLayout(text)), {
    lineCounter,
    uniqueKeys: false,
    prettyErrors: false,
  });
  const [fault] = [...document.errors, ...document.warnings];
  if (fault?.code === 'RESOURCE_EXHAUSTION') tooDeep(refuseAt(fault.pos[0]));
  if (fault) refuseAt(fault.pos[0])(`${fault.message.split(/: |;/)[0]}.`, YAML_HINTS[fault.code] ?? YAML_HINT);

  const offsets = new Map<string, number>();
  const anchors = new Map<string, Node>();
  let values = 0;

  function readMap(map: YAMLMap, path: ConfigPath): Record<string, unknown> {
    const inherited: [string, unknown][] = [];
    const own = new Map<string, unknown>();
    for (const { key, value } of map.items) {
      const refuse: Refuse = refuseNode(key ?? map);
      if (!isScalar(key)) refuse('A key must be plain text.', YAML_HINT);
      const name = unmask(key.source ?? '', refuse);
      if (name === '<<' && key.type === 'PLAIN') {
        for (const base of [read(value, path, true)].flat()) inherited.push(...Object.entries(base ?? {}));
        continue;
      }
      // What follows the colon may be a secret, so it is not repeated.
      if (value === null && key.type === 'PLAIN' && name.includes(':')) {
        refuse(`The key "${name.split(':')[0]}" has no value.`, 'Put a space after its colon.');
      }
      if (own.has(name)) refuse(`The key "${name}" is given twice.`, 'Remove one of them.');
      offsets.set(JSON.stringify([...path, name]), key.range?.[0] ?? 0);
      // `{ level:debug }` is a key with no value, and would match every record that lacks such a field.
      if (path[2] === 'where' && (value === null || (isScalar(value) && value.value === null && !value.source))) {
        refuse(`The condition "${name}" has no value.`, 'Put a space after its colon, or write null if you mean that.');
      }
      // All of the policies may be commented out, as `init` leaves its guesses.
      own.set(name, read(value, [...path, name]) ?? (path.length === 0 && name === 'policies' ? {} : null));
    }
    return Object.fromEntries([...inherited.reverse(), ...own]);
  }

  let merges = 0;
  function read(node: unknown, path: ConfigPath, merged = false): unknown {
    if (!isNode(node)) return null;
    const refuse: Refuse = refuseNode(node);
    if (path.length + merges > DEEPEST) tooDeep(refuse);
    if (++values > MOST_VALUES) refuse(`The config holds over ${MOST_VALUES} values.`, 'Use fewer aliases.');
    if (isAlias(node)) {
      const target = anchors.get(node.source);
      return target
        ? read(target, path, merged)
        : refuse('This value starts with "*", and names no anchor.', 'Put the value in quotes.');
    }
    if (node.anchor) anchors.set(node.anchor, node);
    if (isScalar(node)) return readScalar(node, path, refuse);
    merges += Number(merged);
    try {
      if (isSeq(node)) return node.items.map((item, index) => read(item, merged ? path : [...path, index], merged));
      return isMap(node) ? readMap(node, path) : null;
    } finally {
      merges -= Number(merged);
    }
  }

  const lineOf = (path: ConfigPath): number => {
    const offset = offsets.get(JSON.stringify(path));
    return offset === undefined && path.length > 0 ? lineOf(path.slice(0, -1)) : lineCounter.linePos(offset ?? 0).line;
  };
  return { value: read(document.contents, []), lineOf };
}
