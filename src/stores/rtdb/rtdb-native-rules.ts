import { join, resolve } from 'node:path';
import { linksOf } from '../../doctor/checks/policy.ts';
import type { FileRequest } from '../../doctor/inspector.ts';
import { JsonFile } from '../../doctor/json-file.ts';
import { type FileEdit, findFirebaseJson, readIfThere } from '../../doctor/project-file.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import type { RtdbConnection } from './rtdb-connection.ts';
import { type IndexRule, indexRuleOf } from './rtdb-index.ts';
import { fieldPath, isWildcard, segmentsOf } from './rtdb-keys.ts';
import { isNode } from './rtdb-values.ts';

interface Deployed {
  readonly instance?: string;
  readonly target?: string;
  readonly rules?: string;
}
type Targets = { targets?: Record<string, { database?: Record<string, string[]> }> };

/** The rules file that is deployed to this database. */
async function rulesPath({ url }: RtdbConnection, baseDir: string): Promise<string | undefined> {
  const project = await findFirebaseJson<{ database?: Deployed | Deployed[] }>(baseDir);
  const dir = project?.dir ?? baseDir;
  const deployed = project?.config.database;
  if (!Array.isArray(deployed)) return resolve(dir, deployed?.rules ?? 'database.rules.json');

  const name = url.searchParams.get('ns') ?? (url.hostname.split('.')[0] as string);
  const aliases = join(dir, '.firebaserc');
  const { targets = {} } = new JsonFile<Targets>(aliases, (await readIfThere(aliases)) ?? '{}').value;
  const stands = (target: string): boolean =>
    Object.values(targets).some(({ database }) => database?.[target]?.includes(name));
  const rules = deployed.find(({ instance, target }) =>
    target === undefined ? instance === name : stands(target),
  )?.rules;
  return rules && resolve(dir, rules);
}

/**
 * The places in the rules that govern a path. A level may have only one wildcard, and a named key beside it takes
 * that key out from under the wildcard's rules. So no key is added where one that is there already matches.
 */
function placesOf(rules: unknown, [segment, ...rest]: readonly string[]): string[][] {
  if (segment === undefined) return [[]];
  const node = isNode(rules) ? rules : {};
  const keys = Object.keys(node).filter((key) => !key.startsWith('.'));
  const wildcard = keys.find(isWildcard);
  const chosen = isWildcard(segment)
    ? [wildcard ?? segment, ...keys.filter((key) => !isWildcard(key))]
    : [keys.includes(segment) ? segment : (wildcard ?? segment)];
  return chosen.flatMap((key) => placesOf(node[key], rest).map((place) => [key, ...place]));
}

function rulesFor(policy: FieldPolicy): IndexRule[] {
  const links = linksOf(policy).filter(({ foreignKey }) => foreignKey !== '$key');
  const own = indexRuleOf(policy);
  return [
    ...(own ? [own] : []),
    ...links.map((link) => ({ path: segmentsOf(link.collection), indexOn: fieldPath(link.foreignKey) })),
  ];
}

/** Merges `.indexOn` into the rules file. No file is made: deploying it would replace all the database's rules. */
export async function editRules(connection: RtdbConnection, { baseDir, policies }: FileRequest): Promise<FileEdit[]> {
  const path = await rulesPath(connection, baseDir);
  const before = path && !path.endsWith('.bolt') ? await readIfThere(path) : undefined;
  if (!path || before === undefined) return [];
  const file = new JsonFile<{ rules?: unknown }>(path, before);
  if (!isNode(file.value.rules)) throw file.refusal('has no "rules"');

  const entries: FileEdit['entries'][number][] = [];
  for (const { path: segments, indexOn } of policies.flatMap(rulesFor)) {
    for (const place of placesOf(file.value.rules, segments)) {
      const at = ['rules', ...place, '.indexOn'];
      const present = at.reduce<unknown>((node, key) => (isNode(node) ? node[key] : undefined), file.value);
      if ([present].flat().includes(indexOn)) continue;
      if (typeof present === 'string') file.set(at, [present, indexOn]);
      else file.append(at, indexOn);
      entries.push({ collection: segments.join('/'), description: `Add .indexOn "${indexOn}" at /${place.join('/')}` });
    }
  }
  return entries.length > 0
    ? [{ path, before, after: file.text, entries, deploy: 'firebase deploy --only database' }]
    : [];
}
