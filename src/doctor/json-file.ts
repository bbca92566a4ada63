import {
  findNodeAtLocation,
  type JSONPath,
  type Node,
  type ParseError,
  parse,
  parseTree,
  printParseErrorCode,
  stripComments,
} from 'jsonc-parser';
import { ShelflifeError } from '../policy/error.ts';

/** JSON with comments, edited in place so that all else in it stays as it was. */
export class JsonFile<T> {
  readonly path: string;
  #text: string;
  readonly #mark: string;

  constructor(path: string, text: string) {
    this.path = path;
    this.#mark = text.startsWith('\uFEFF') ? '\uFEFF' : '';
    this.#text = text.slice(this.#mark.length);
  }

  get text(): string {
    return this.#mark + this.#text;
  }

  get value(): T {
    const errors: ParseError[] = [];
    const value: unknown = parse(this.#readable(), errors, { allowTrailingComma: true });
    const [first] = errors;
    if (first) {
      const line = this.#text.slice(0, first.offset).split('\n').length;
      throw this.refusal(`is not valid JSON at line ${line} (${printParseErrorCode(first.error)})`);
    }
    if (typeof value !== 'object' || value === null || Array.isArray(value)) throw this.refusal('holds no JSON object');
    return value as T;
  }

  refusal(why: string): ShelflifeError {
    return new ShelflifeError('CONFIG', `${this.path} ${why}.`, { hint: 'Correct the file. It was not changed.' });
  }

  /** Sets a value, and makes the objects on the way to it. */
  set(path: JSONPath, value: unknown): void {
    const node = this.#nodeAt(path);
    if (node) {
      this.#splice(node.offset, node.length, this.#spell(value, this.#indentAt(node.offset), true));
      return;
    }
    const [above, key] = [path.slice(0, -1), String(path.at(-1))];
    const parent = this.#nodeAt(above);
    if (!parent) this.set(above, { [key]: value });
    else if (parent.type === 'object') this.#add(parent, `${JSON.stringify(key)}: `, value);
    else throw this.refusal(`has no object at ${above.join('.')}`);
  }

  /** Adds a value to the end of a list, or starts the list. */
  append(path: JSONPath, value: unknown): void {
    const list = this.#nodeAt(path);
    if (!list) this.set(path, [value]);
    else if (list.type === 'array') this.#add(list, '', value);
    else throw this.refusal(`has no list at ${path.join('.')}`);
  }

  #nodeAt(path: JSONPath): Node | undefined {
    return findNodeAtLocation(parseTree(this.#readable(), [], { allowTrailingComma: true }) as Node, path);
  }

  /** Rules may break a string over several lines, which JSON may not. No character changes its place. */
  #readable(): string {
    return this.#text.replace(/\/\/.*|\/\*[\s\S]*?\*\/|"(?:[^"\\]|\\[\s\S])*"/g, (token) =>
      token.startsWith('"') ? token.replace(/\\?[\r\n\t]/g, (gap) => ' '.repeat(gap.length)) : token,
    );
  }

  /** jsonc-parser's own `modify` would lay out the neighbouring lines anew, and move a comment to the new entry. */
  #add({ offset, length, children = [] }: Node, label: string, value: unknown): void {
    const last = children.at(-1);
    const [start, close] = [last ? last.offset + last.length : offset + 1, offset + length - 1];
    const gap = this.#text.slice(start, close);
    const comma = last && !stripComments(gap).includes(',') ? ',' : '';
    const inline = last !== undefined && !this.#text.slice(offset, last.offset).includes('\n') && !gap.includes('\n');
    const outer = this.#indentAt(offset);
    const indent =
      last && this.#text.slice(offset, last.offset).includes('\n') ? this.#indentAt(last.offset) : outer + this.#unit;
    const entry = label + this.#spell(value, indent, inline);
    const closing = gap.slice(gap.trimEnd().length);
    const added = inline
      ? ` ${entry}${closing}`
      : this.#eol + indent + entry + (closing.includes('\n') ? closing : this.#eol + outer);
    this.#splice(start, gap.length, comma + gap.trimEnd() + added);
  }

  get #unit(): string {
    return /^[ \t]+(?=["{[])/m.exec(this.#text)?.[0] ?? '  ';
  }

  get #eol(): string {
    return this.#text.includes('\r\n') ? '\r\n' : '\n';
  }

  #indentAt(offset: number): string {
    return /^[ \t]*/.exec(this.#text.slice(this.#text.lastIndexOf('\n', offset) + 1))?.[0] ?? '';
  }

  #spell(value: unknown, indent: string, inline: boolean): string {
    const short = inline || (Array.isArray(value) && value.every((one) => typeof one === 'string'));
    const text = JSON.stringify(value, null, this.#unit);
    return short
      ? text.replace(/(,?)\n\s*/g, (_, comma) => (comma ? ', ' : ''))
      : text.replaceAll('\n', this.#eol + indent);
  }

  #splice(offset: number, length: number, text: string): void {
    this.#text = this.#text.slice(0, offset) + text + this.#text.slice(offset + length);
  }
}
