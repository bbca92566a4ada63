import { resolve } from 'node:path';
import { at, ConfigError } from './config-error.ts';
import { parseDuration, parseLifetime } from './duration.ts';
import { parseRate, parseWindow } from './pace.ts';
import { parsePattern } from './partition-pattern.ts';
import { type CascadeLink, type Dialect, type Policy, targetOf } from './policy.ts';
import { checkCombination } from './rules.ts';
import type { CascadeConfig, PolicyConfig } from './schema.ts';
import { presenceOf } from './start-name.ts';
import type { Format } from './time-format.ts';
import { parseTimeZone } from './time-zone.ts';
import type { Condition } from './where.ts';

const ID_FORMATS = new Map<string | undefined, Format>([
  ['_id', 'objectId'],
  ['$key', 'pushId'],
]);

function toConditions(where: PolicyConfig['where'] = {}): Condition[] {
  return Object.entries(where).flatMap(([field, test]) => {
    const tests = typeof test === 'object' && test !== null && !(test instanceof Date) ? test : { $eq: test };
    return Object.entries(tests).map(([operator, value]) => ({ field, operator, value }) as Condition);
  });
}

function toLinks(links: readonly CascadeConfig[] = []): CascadeLink[] {
  return links.map(({ collection, foreignKey, cascade }) => ({ collection, foreignKey, cascade: toLinks(cascade) }));
}

function build(name: string, config: PolicyConfig, dialect: Dialect, baseDir: string): Policy {
  const parse = <T>(key: string, text: string | undefined, parser: (text: string) => T): T | undefined =>
    text === undefined ? undefined : at(['policies', name, ...key.split('.')], () => parser(text));

  const idFormat = ID_FORMATS.get(config.since);
  const format = config.format ?? dialect.formats.find((known) => known === idFormat) ?? dialect.formats[0];
  const timeZone = parse('timeZone', config.timeZone, parseTimeZone);
  const { archive, cascade } = config;
  const base = {
    name,
    keep: parse('keep', config.keep, parseDuration) ?? 0,
    format,
    timeZone: timeZone ?? 'UTC',
    textZone: timeZone ?? dialect.textZone,
    archive: archive && {
      dir: resolve(baseDir, archive.dir),
      keep: parse('archive.keep', archive.keep, parseDuration),
    },
    webhook: config.webhook,
    rate: parse('rate', config.rate, parseRate),
    window: parse('window', config.window, parseWindow),
    concurrency: config.concurrency,
  };
  const pattern = parse('partitions', config.partitions, parsePattern);
  if (pattern) {
    const indexes = (config.indexes ?? []).map((fields) => [fields].flat());
    return { ...base, kind: 'partitions', pattern, since: config.since, indexes };
  }
  return {
    ...base,
    kind: 'field',
    collection: config.collection ?? name,
    field: config.expireAt ?? (config.since as string),
    mode: config.expireAt === undefined ? 'since' : 'expireAt',
    arrays: format === 'date' && dialect.arrays === true,
    where: toConditions(config.where),
    ...presenceOf(config),
    ttl: parse('ttl', config.ttl, parseLifetime),
    endOf: config.endOf,
    native: config.native ?? false,
    cascade: cascade === 'subcollections' ? cascade : cascade?.length ? toLinks(cascade) : undefined,
    cleanOnWrite: config.cleanOnWrite ?? false,
  };
}

/** Checks what validated policies mean on one store, and fills in its defaults. `baseDir` anchors relative paths. */
export function compilePolicies(
  configs: Readonly<Record<string, PolicyConfig>>,
  dialect: Dialect,
  baseDir = '.',
): Policy[] {
  return Object.entries(configs).map(([name, config]) => {
    const refuse = (key: string | undefined, message: string, hint: string): never => {
      throw new ConfigError(['policies', name, ...(key?.split('.') ?? [])], message, hint);
    };
    checkCombination(config, refuse);
    const policy = build(name, config, dialect, baseDir);
    if (!dialect.formats.includes(policy.format)) {
      refuse('format', `${dialect.title} has no format ${policy.format}.`, `Use one of ${dialect.formats.join(', ')}.`);
    }
    if (/^\/*_shelflife/i.test(targetOf(policy))) {
      refuse('collection', "Names that start with _shelflife are shelflife's own.", 'Name one of your collections.');
    }
    const refusal = dialect.refuse?.(policy);
    return refusal ? refuse(refusal.key, refusal.message, refusal.hint) : policy;
  });
}
