import type { Finding } from '../../doctor/finding.ts';
import { counted } from '../../engine/wording.ts';
import { type FirestoreConnection, PATIENCE } from './firestore-connection.ts';
import { withClient } from './firestore-native.ts';
import { groupIdOf, isGroup, pathOf } from './firestore-paths.ts';

const LISTED = 300;

/** Documents that are gone while something below them is not. Only a listing shows them. */
export async function checkOrphans(
  connection: FirestoreConnection,
  collection: string,
  ruled: boolean,
): Promise<Finding[]> {
  const { db, call } = connection;
  const path = isGroup(collection) ? groupIdOf(collection) : pathOf(collection);
  const { formattedName } = db as unknown as { formattedName: string };
  const request = {
    parent: [`${formattedName}/documents`, ...path.split('/').slice(0, -1)].join('/'),
    collectionId: groupIdOf(path),
    showMissing: true,
    pageSize: ruled ? LISTED : LISTED / 10,
    mask: { fieldPaths: [] },
  };
  const options = {
    ...connection.instance.createCallOptions('listDocuments'),
    autoPaginate: false,
    timeout: PATIENCE,
    retry: null,
  };
  type Lister = {
    listDocuments(request: object, options: object): Promise<[{ name: string; createTime?: unknown }[]]>;
  };
  const [listed] = await call(() => withClient(connection, (client: Lister) => client.listDocuments(request, options)));
  const missing = listed.filter(({ createTime }) => !createTime).map(({ name }) => `${path}/${name.split('/').at(-1)}`);
  const [first] = missing;
  if (first === undefined) return [];

  const [below] = await call(() => db.doc(first).listCollections());
  const [child] = below ? (await call(() => below.select().limit(1).get())).docs : [];
  const estimate = listed.length === request.pageSize;
  const example = child?.ref.path ?? below?.path;
  return [
    {
      code: 'orphans',
      // Where nothing expires, the parent may well never have been written.
      severity: ruled ? 'warning' : 'info',
      collection,
      message: `Subcollections remain below ${estimate ? 'at least ' : ''}${counted(missing.length, 'document')} that no longer exist${missing.length === 1 ? 's' : ''}${example ? `, such as ${example}` : ''}.`,
      fix: 'If they are left over, remove each with `firebase firestore:delete --recursive PATH`. A policy with `cascade: subcollections` leaves none.',
      count: missing.length,
      estimate,
      ids: missing.slice(0, 10),
    },
  ];
}
