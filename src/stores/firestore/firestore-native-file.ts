import { resolve } from 'node:path';
import type { FileRequest } from '../../doctor/inspector.ts';
import { JsonFile } from '../../doctor/json-file.ts';
import { type FileEdit, findFirebaseJson, readIfThere } from '../../doctor/project-file.ts';
import { ShelflifeError } from '../../policy/error.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
import { indexesFor } from './firestore-indexes.ts';
import { fieldPathFor, type LiveField, type LiveFields } from './firestore-native.ts';
import { groupIdOf, isGroup } from './firestore-paths.ts';

interface Mode {
  readonly fieldPath?: string;
  readonly order?: string;
  readonly arrayConfig?: string;
  readonly queryScope?: string;
}
interface Override {
  readonly collectionGroup: string;
  readonly fieldPath: string;
  readonly ttl?: boolean;
  readonly indexes?: readonly Mode[];
}
interface Composite {
  readonly collectionGroup: string;
  readonly queryScope?: string;
  readonly fields?: readonly Mode[];
}
type Target = { readonly database?: string; readonly indexes?: string };

const AUTOMATIC: readonly Mode[] = [{ order: 'ASCENDING' }, { order: 'DESCENDING' }, { arrayConfig: 'CONTAINS' }].map(
  (mode) => ({ ...mode, queryScope: 'COLLECTION' }),
);
const EMPTY = '{\n  "indexes": [],\n  "fieldOverrides": []\n}\n';

const spell = ({ collectionGroup, queryScope = 'COLLECTION', fields = [] }: Composite): string =>
  JSON.stringify([
    collectionGroup,
    queryScope,
    fields
      .filter(({ fieldPath }) => fieldPath !== '__name__')
      .map((one) => [one.fieldPath, one.order ?? one.arrayConfig]),
  ]);

/** A database's firestore.indexes.json. */
export class IndexFile {
  readonly json: JsonFile<{ indexes?: Composite[]; fieldOverrides?: Override[] }>;
  /** Undefined if there is no such file yet. */
  readonly before: string | undefined;
  readonly entries: FileEdit['entries'][number][] = [];

  private constructor(path: string, text: string | undefined) {
    this.json = new JsonFile(path, text ?? EMPTY);
    this.before = text;
    const { indexes = [], fieldOverrides = [] } = this.json.value;
    const isList = (list: unknown): boolean => Array.isArray(list) && list.every((one) => one?.constructor === Object);
    if (!isList(indexes) || !isList(fieldOverrides)) throw this.json.refusal('must hold lists of entries');
  }

  static async open({ instance: { databaseId } }: FirestoreConnection, baseDir: string): Promise<IndexFile> {
    const project = await findFirebaseJson<{ firestore?: Target | Target[] }>(baseDir);
    const named = [project?.config.firestore ?? []]
      .flat()
      .find(({ database = '(default)' }) => database === databaseId)?.indexes;
    const usual = databaseId === '(default)' ? 'firestore.indexes.json' : `firestore.${databaseId}.indexes.json`;
    const path = resolve(project?.dir ?? baseDir, named ?? usual);
    return new IndexFile(path, await readIfThere(path));
  }

  override(group: string, fieldPath: string): (Override & { place: number }) | undefined {
    const all = this.json.value.fieldOverrides ?? [];
    const place = all.findIndex((one) => one.collectionGroup === group && one.fieldPath === fieldPath);
    return all[place] && { ...all[place], place };
  }

  /** The indexes that the file gives a field, which a new override must repeat or else remove. */
  #indexesOn(group: string, fieldPath: string): readonly Mode[] {
    return (this.override(group, fieldPath) ?? this.override(group, '*'))?.indexes ?? AUTOMATIC;
  }

  setTtl(group: string, fieldPath: string, ttl: boolean, description: string, live?: LiveField): void {
    const override = this.override(group, fieldPath);
    if (override?.ttl === ttl) return;
    const indexes = live?.indexes ?? this.#indexesOn(group, fieldPath);
    if (override) this.json.set(['fieldOverrides', override.place, 'ttl'], ttl);
    else this.json.append(['fieldOverrides'], { collectionGroup: group, fieldPath, ttl, indexes });
    this.entries.push({ collection: group, description });
  }

  needAscending(group: string, fieldPath: string, queryScope: string): void {
    const present = this.#indexesOn(group, fieldPath);
    if (present.some((one) => one.order === 'ASCENDING' && (one.queryScope ?? 'COLLECTION') === queryScope)) return;
    const [override, index] = [this.override(group, fieldPath), { order: 'ASCENDING', queryScope }];
    if (override?.indexes) this.json.append(['fieldOverrides', override.place, 'indexes'], index);
    else if (override) this.json.set(['fieldOverrides', override.place, 'indexes'], [...present, index]);
    else this.json.append(['fieldOverrides'], { collectionGroup: group, fieldPath, indexes: [...present, index] });
    this.entries.push({ collection: group, description: `Add the index on ${fieldPath}` });
  }

  needComposite(index: Composite): void {
    if (this.json.value.indexes?.some((one) => spell(one) === spell(index))) return;
    this.json.append(['indexes'], index);
    const fields = index.fields?.map(({ fieldPath, arrayConfig }) => `${fieldPath}${arrayConfig ? ' (array)' : ''}`);
    this.entries.push({ collection: index.collectionGroup, description: `Add the index on ${fields?.join(', ')}` });
  }
}

/** Merges into firestore.indexes.json what the policies need, and the TTL policies that were set by hand. */
export async function editIndexFile(
  connection: FirestoreConnection,
  readLive: LiveFields,
  request: FileRequest,
): Promise<FileEdit[]> {
  const file = await IndexFile.open(connection, request.baseDir);
  const live = await readLive().catch(() => []);
  const keyOf = ({ collection, field }: FileRequest['off'][number]): [string, string] => [
    groupIdOf(collection),
    fieldPathFor(field),
  ];
  const liveField = ([group, fieldPath]: [string, string]): LiveField | undefined =>
    live.find((one) => one.group === group && one.fieldPath === fieldPath);

  for (const [place, ttl] of request.on.entries()) {
    const other = request.on.slice(0, place).find((one) => keyOf(one)[0] === keyOf(ttl)[0] && one.field !== ttl.field);
    if (other) {
      throw new ShelflifeError(
        'CONFIG',
        `${keyOf(ttl)[0]} can have one TTL field, not both ${other.field} and ${ttl.field}.`,
        {
          hint: 'Remove `native: true` from one of the two policies.',
        },
      );
    }
    file.setTtl(...keyOf(ttl), true, `Turn on TTL for ${ttl.field}`, liveField(keyOf(ttl)));
  }
  for (const ttl of request.off) {
    const key = keyOf(ttl);
    if (file.override(...key)?.ttl || liveField(key))
      file.setTtl(...key, false, `Turn off TTL for ${ttl.field}`, liveField(key));
  }
  const keepLive = (): void => {
    for (const ttl of request.live) {
      const key = keyOf(ttl);
      // `ttl: false` is somebody's decision to remove it.
      if (file.override(...key)?.ttl === undefined)
        file.setTtl(...key, true, `Record the live TTL on ${ttl.field}`, liveField(key));
    }
  };
  if (file.before !== undefined) keepLive();
  for (const policy of request.policies) {
    const { indexes, fieldOverrides } = indexesFor(policy);
    for (const index of indexes) file.needComposite(index);
    for (const { collectionGroup, fieldPath } of fieldOverrides) {
      file.needAscending(collectionGroup, fieldPath, isGroup(policy.collection) ? 'COLLECTION_GROUP' : 'COLLECTION');
    }
  }
  if (file.entries.length === 0) return [];
  // A file is not made for their sake, but one that is made must not lack them.
  keepLive();
  const { json, before, entries } = file;
  return [{ path: json.path, before, after: json.text, entries, deploy: 'firebase deploy --only firestore:indexes' }];
}
