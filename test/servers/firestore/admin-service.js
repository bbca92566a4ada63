import { describeField } from './indexes.js';
import { invalid } from './status.js';

const groupOf = (name) => name.split('/')[5];
const within = (parent) => (entry) => ['-', entry.collectionGroup].includes(groupOf(parent));

/** The read-only part of the admin API. */
export const adminMethods = {
  GetField: (database, { name }) => describeField(database, groupOf(name), name.split('/').slice(7).join('/')),

  ListFields(database, { parent, filter = '' }) {
    const ttl = /ttlConfig:\*/.test(filter);
    const overridden = /indexConfig\.usesAncestorConfig[:=]false/.test(filter);
    if (!ttl && !overridden) throw invalid('The filter must hold indexConfig.usesAncestorConfig:false or ttlConfig:*.');
    const fields = (database.indexes?.fieldOverrides ?? [])
      .filter(within(parent))
      .filter((entry) => (ttl && entry.ttl) || (overridden && entry.indexes))
      .map(({ collectionGroup, fieldPath }) => describeField(database, collectionGroup, fieldPath));
    return { fields };
  },

  ListIndexes(database, { parent }) {
    const indexes = (database.indexes?.indexes ?? []).filter(within(parent)).map((index, number) => ({
      name: `${database.name}/collectionGroups/${index.collectionGroup}/indexes/${number}`,
      queryScope: index.queryScope,
      fields: [...index.fields, { fieldPath: '__name__', order: index.fields.at(-1).order ?? 'ASCENDING' }],
      state: 'READY',
    }));
    return { indexes };
  },
};
