import pMap from 'p-map';
import type { Core } from '../engine/core.ts';
import { compilePolicies } from '../policy/compile.ts';
import { formatDuration } from '../policy/duration.ts';
import { ShelflifeError } from '../policy/error.ts';
import type { FieldPolicy } from '../policy/policy.ts';
import type { PolicyConfig } from '../policy/schema.ts';
import { checkKeep } from './checks/lifetimes.ts';
import type { Inspector, NativeTtl } from './inspector.ts';
import { asPolicy } from './native-meaning.ts';
import { AT_ONCE, survey } from './survey.ts';
import { namesBirth, namesDeadline, namesStart, timeFields } from './time-fields.ts';

export interface ConfigDraft {
  readonly text: string;
  /** The names of the policies that were taken from native rules, and of those that are commented out. */
  readonly policies: readonly string[];
  readonly guesses: readonly string[];
  /** The environment variable that must hold the address, if that has a secret in it. */
  readonly variable: string | undefined;
}

interface Entry {
  readonly collection: string;
  readonly config: PolicyConfig;
  readonly comments: readonly string[];
  readonly sure: boolean;
}

const VARIABLE = 'DATABASE_URL';

/** A value as YAML that reads back as that very value, with no variable filled in. */
function yaml(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(yaml).join(', ')}]`;
  if (value instanceof Date) return `!!timestamp ${value.toISOString()}`;
  if (typeof value === 'object' && value !== null) {
    return `{ ${Object.entries(value)
      .map(([key, item]) => `${yaml(key)}: ${yaml(item)}`)
      .join(', ')} }`;
  }
  if (typeof value !== 'string') return String(value);
  const word =
    /^(\$?[\p{L}_][\p{L}\d_.-]*|(\d+[dhms])+)$/u.test(value) && !/^(true|false|null|yes|no|on|off)$/i.test(value);
  return word ? value : JSON.stringify(value).replace(/\$(?=\{[^{}]*\})/g, '$$$$');
}

async function fromTtl(core: Core, inspector: Inspector, ttl: NativeTtl): Promise<Entry> {
  const policy: FieldPolicy = asPolicy(ttl, core.store.dialect);
  const where: Record<string, Record<string, unknown>> = {};
  for (const { field, operator, value } of ttl.where) where[field] = { ...where[field], [operator]: value };
  const config = {
    ...(policy.mode === 'expireAt'
      ? { expireAt: ttl.field }
      : { since: ttl.field, keep: formatDuration(ttl.keep).replaceAll(' ', '') }),
    ...(ttl.field === '_id' && { format: 'date' }),
    ...(ttl.where.length > 0 && { where }),
    ...(!(await inspector.native?.refuse(policy)) && { native: true }),
  } as PolicyConfig;
  const comments = [
    `From ${ttl.title}.`,
    ...checkKeep({ policy, ttl }).map(({ message }) => message),
    ...(ttl.opaque ? ['Its filter says more than `where` can, so this policy would delete more than it does.'] : []),
  ];
  return { collection: ttl.collection, config, comments, sure: !ttl.opaque };
}

async function guess(core: Core, inspector: Inspector, collection: string): Promise<Entry[]> {
  const { records } = await inspector.sample(collection).catch(() => ({ records: [] }));
  const [deadline] = timeFields(records, namesDeadline);
  const found = deadline ?? timeFields(records, namesBirth)[0] ?? timeFields(records, namesStart)[0];
  if (!found) return [];
  const { field, format, values } = found;
  const now = await core.clock.now();
  const config = {
    ...(deadline ? { expireAt: field } : { since: field, keep: '365d' }),
    ...(format !== core.store.dialect.formats[0] && { format }),
  };
  const comment = deadline
    ? `A guess: ${field} looks like a deadline, and has passed in ${values.filter(({ time }) => time <= now).length} of ${records.length} sampled records.`
    : `A guess: ${field} looks like a start. If these records should expire at all, choose how long to keep them.`;
  return [{ collection, config, comments: [comment], sure: false }];
}

function loads(core: Core, name: string, config: PolicyConfig): boolean {
  try {
    return compilePolicies({ [name]: config }, core.store.dialect).length > 0;
  } catch {
    return false;
  }
}

async function entriesOf(core: Core, mayBeNew: boolean): Promise<Entry[]> {
  const inspector = await core.store.inspector();
  try {
    const { collections } = await survey(core, inspector);
    const draftFor = ([name, ttls = []]: [string, readonly NativeTtl[] | undefined]): Promise<Entry[]> =>
      ttls.length > 0 ? Promise.all(ttls.map((ttl) => fromTtl(core, inspector, ttl))) : guess(core, inspector, name);
    return (await pMap(collections, draftFor, { concurrency: AT_ONCE })).flat();
  } catch (error) {
    if (mayBeNew && error instanceof ShelflifeError && error.code === 'NO_DATABASE') return [];
    throw error;
  }
}

const EXAMPLE: Entry = {
  collection: 'sessions',
  config: { expireAt: 'expiresAt' },
  comments: ['An example: each record holds its own deadline. For a start and a lifetime, use `since` and `keep`.'],
  sure: false,
};

/** A commented config from the database's native rules and its likely fields. Read-only. */
export async function draftConfig(core: Core, address = core.store.label, mayBeNew = false): Promise<ConfigDraft> {
  const found = await entriesOf(core, mayBeNew);
  const secret =
    !/^sqlite:/i.test(address) && /@|[?&][^=]*(password|secret|token|auth(MechanismProperties)?)=/i.test(address);
  const variable = secret ? VARIABLE : undefined;
  const lines = [
    '# How long each kind of record lives. `shelflife plan` shows what a change to this file would do.',
    ...(variable ? [`# The address holds a password, so it is read from the environment variable ${variable}.`] : []),
    `store: ${variable ? `\${${variable}}` : yaml(address)}`,
    '',
    'policies:',
  ];
  const [policies, guesses] = [[] as string[], [] as string[]];
  for (const { collection, config, comments, sure } of found.length > 0 ? found : [EXAMPLE]) {
    const stem = collection
      .replace(/^\*\*\//, '')
      .slice(0, 190)
      .replace(/^(__proto__|<<)$/, 'records');
    let name = stem;
    for (let count = 2; policies.includes(name) || guesses.includes(name); count++) name = `${stem}-${count}`;
    const whole = { ...(name !== collection && { collection }), ...config };
    const active = sure && loads(core, name, whole);
    (active ? policies : guesses).push(name);
    const body = [`${yaml(name)}:`, ...Object.entries(whole).map(([key, value]) => `  ${key}: ${yaml(value)}`)];
    const remarks = comments.map((comment) => `  ## ${comment.replace(/[\p{Cc}\u2028\u2029]/gu, ' ')}`);
    lines.push(...remarks, ...body.map((line) => `  ${active ? '' : '# '}${line}`), '');
  }
  return { text: lines.join('\n'), policies, guesses: found.length > 0 ? guesses : [], variable };
}
