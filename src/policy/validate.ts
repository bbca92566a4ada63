import type * as z from 'zod';
import { at, ConfigError, type ConfigPath } from './config-error.ts';
import { PERIODS } from './deadline.ts';
import { parseLifetime } from './duration.ts';
import { isGroup } from './options.ts';
import { type Config, configSchema, jsonSchema, MOST_POLICIES } from './schema.ts';
import { nearest } from './suggest.ts';
import { FORMATS } from './time-format.ts';

export const DEEPEST = 24;
const DURATION_KEYS = new Set<unknown>(['keep', 'ttl', 'lateAfter']);
const WORDS = new Map<unknown, readonly string[]>([
  ['format', FORMATS],
  ['endOf', PERIODS],
  ['cascade', ['subcollections']],
]);
const KINDS: Record<string, string> = {
  string: 'text',
  boolean: 'true or false',
  array: 'a list',
  object: 'a group of keys',
  record: 'a group of keys',
  int: 'a whole number',
};

const CONDITION_HINT = 'Use text, a number, true, false or null; for one of several values, { $in: [a, b] }.';

function isComparable(value: unknown): boolean {
  if (value instanceof Date) return !Number.isNaN(value.getTime());
  return typeof value !== 'object' || value === null || Array.isArray(value) || isGroup(value);
}

/** Forgives letter case in fixed words, and refuses what the schema would drop or could not finish. */
function tidy(value: unknown, path: ConfigPath): unknown {
  if (path.length > DEEPEST) throw new ConfigError(path, `This is nested over ${DEEPEST} deep.`, 'Flatten it.');
  const inWhere = path[2] === 'where' && path.length > 3;
  if (inWhere && (value === undefined || (isGroup(value) && Object.keys(value).length === 0))) {
    throw new ConfigError(path, 'This condition is empty.', 'Give it a value, or remove it.');
  }
  // The schema would take a RegExp or a Set for a group of no operators, which matches every record.
  if (inWhere && !isComparable(value)) {
    const what = value instanceof Date ? 'An invalid Date' : `A ${Object.prototype.toString.call(value).slice(8, -1)}`;
    throw new ConfigError(path, `${what} cannot be a condition.`, CONDITION_HINT);
  }
  if (Array.isArray(value)) return value.map((item, index) => tidy(item, [...path, index]));
  if (isGroup(value)) {
    if (Object.hasOwn(value, '__proto__')) throw new ConfigError(path, '"__proto__" cannot be a name.', 'Rename it.');
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, tidy(item, [...path, key])]));
  }
  const words = path.length === 3 && typeof value === 'string' ? WORDS.get(path[2]) : undefined;
  return words?.find((word) => word.toLowerCase() === String(value).trim().toLowerCase()) ?? value;
}

interface JsonNode {
  $ref?: string;
  properties?: Record<string, JsonNode>;
  additionalProperties?: JsonNode | false;
  items?: JsonNode;
  anyOf?: JsonNode[];
  allOf?: JsonNode[];
  definitions?: Record<string, JsonNode>;
}

function keysAllowedAt(path: ConfigPath): string[] {
  const root = jsonSchema() as JsonNode;
  const expand = (node: JsonNode | false | undefined): JsonNode[] => {
    if (!node) return [];
    if (node.$ref) return expand(root.definitions?.[node.$ref.split('/').at(-1) ?? '']);
    return (node.anyOf ?? node.allOf)?.flatMap(expand) ?? [node];
  };
  const descend = (nodes: JsonNode[], key: string | number): JsonNode[] =>
    nodes.flatMap((node) => expand(node.items ?? node.properties?.[key] ?? node.additionalProperties));
  return path.reduce(descend, [root]).flatMap((node) => Object.keys(node.properties ?? {}));
}

/** A misspelt key also leaves the right one missing, and the misspelling is the cause. */
function cause(issues: readonly z.core.$ZodIssue[]): z.core.$ZodIssue | undefined {
  return issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0];
}

function explain(issue: z.core.$ZodIssue, parent: ConfigPath): ConfigError {
  const path = [...parent, ...(issue.path as ConfigPath)];
  const inWhere = path[2] === 'where' && path.length > 3;
  switch (issue.code) {
    case 'unrecognized_keys': {
      const [key = ''] = issue.keys;
      const allowed = keysAllowedAt(path);
      const meant = nearest(key, allowed);
      const dotted = inWhere && !key.startsWith('$') && `For a nested field, write "${path[3]}.${key}".`;
      const hint = dotted || (meant ? `Did you mean "${meant}"?` : `The keys here are ${allowed.join(', ')}.`);
      return new ConfigError([...path, key], `Unknown key "${key}".`, hint);
    }
    case 'invalid_union': {
      const inner = cause(issue.errors.flat().filter((one) => one.path.length > 0 || one.code === 'unrecognized_keys'));
      if (inner) return explain(inner, path);
      const hint = inWhere ? CONDITION_HINT : 'See the policy reference, docs/policies.md.';
      return new ConfigError(path, 'This value is not of a kind that is allowed here.', hint);
    }
    case 'invalid_value':
      return new ConfigError(path, `Unknown value "${issue.input}".`, `Use one of ${issue.values.join(', ')}.`);
    case 'invalid_type': {
      if (DURATION_KEYS.has(path.at(-1)) && path.length > 1 && issue.expected === 'string') {
        at(path, () => parseLifetime(issue.input ?? ''));
      }
      const fault =
        issue.input === undefined ? 'is missing' : issue.input === null ? 'is empty' : 'is of the wrong kind';
      const subject = path.length > 0 ? 'This' : 'The config';
      return new ConfigError(
        path,
        `${subject} ${fault}.`,
        `It must be ${KINDS[issue.expected] ?? `a ${issue.expected}`}.`,
      );
    }
    default:
      return new ConfigError(path, issue.input === '' ? 'This is empty.' : `${issue.message}.`, 'Correct the value.');
  }
}

/** Checks the shape of a config. `compilePolicies` checks its meaning. */
export function validateConfig(input: unknown): Config {
  const count = isGroup(input) && isGroup(input.policies) ? Object.keys(input.policies).length : 0;
  if (count > MOST_POLICIES) {
    throw new ConfigError(
      ['policies'],
      `There are ${count} policies; the limit is ${MOST_POLICIES}.`,
      'Split the config.',
    );
  }
  const result = configSchema.safeParse(tidy(input, []), { reportInput: true });
  if (result.success) return result.data;
  throw explain(cause(result.error.issues) as z.core.$ZodIssue, []);
}
