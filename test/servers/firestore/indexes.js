// Which queries need which indexes, and what the admin API says of them. `database.indexes` has the form of
// firestore.indexes.json. While it is unset every query is served, as by Google's emulator.
import { isInequality } from './filters.js';
import { refusal } from './status.js';

const AUTOMATIC = [{ order: 'ASCENDING' }, { order: 'DESCENDING' }, { arrayConfig: 'CONTAINS' }];
const CONSOLE = 'https://console.firebase.google.com/v1/r/project';

const modeOf = (field) => field.arrayConfig ?? field.order;
const scopeOf = (index) => index.queryScope ?? 'COLLECTION';

function overrideOf({ indexes }, collectionGroup, fieldPath) {
  const own = (indexes?.fieldOverrides ?? []).filter((entry) => entry.collectionGroup === collectionGroup);
  return own.find((entry) => entry.fieldPath === fieldPath) ?? own.find((entry) => entry.fieldPath === '*');
}

/** Throws as Firestore does if one of a query's alternatives has no index to serve it. */
export function requireIndexes(database, { collectionId, allDescendants }, alternatives, order) {
  if (!database.indexes || !collectionId) return;
  const scope = allDescendants ? 'COLLECTION_GROUP' : 'COLLECTION';
  const link = `You can create it here: ${CONSOLE}/${database.project}/firestore/indexes`;
  const named = ({ fieldPath }) => fieldPath !== '__name__';

  for (const tests of alternatives) {
    const equal = tests
      .filter((test) => !isInequality(test))
      .map(({ op, field }) => ({ ...field, mode: op.startsWith('ARRAY') ? 'CONTAINS' : 'ASCENDING' }))
      .filter(named);
    const sorted = order
      .filter(named)
      .map(({ fieldPath, descending }) => ({ fieldPath, mode: descending ? 'DESCENDING' : 'ASCENDING' }));
    const unsorted = equal.filter((one) => !sorted.some(({ fieldPath }) => fieldPath === one.fieldPath));
    const needed = [...unsorted, ...sorted];

    if (sorted.length > 0 && needed.length > 1) {
      const spell = (fields) => {
        const names = fields.map((field) => `${field.fieldPath} ${field.mode ?? modeOf(field)}`);
        return String([...names.slice(0, unsorted.length).sort(), ...names.slice(unsorted.length)]);
      };
      const serves = (index) =>
        index.collectionGroup === collectionId &&
        scopeOf(index) === scope &&
        spell(index.fields.filter(named)) === spell(needed);
      if (database.indexes.indexes?.some(serves)) continue;
      throw refusal('FAILED_PRECONDITION', `The query requires an index. ${link}`);
    }
    for (const { fieldPath, mode } of needed) {
      const present = overrideOf(database, collectionId, fieldPath)?.indexes ?? AUTOMATIC;
      if (present.some((index) => scopeOf(index) === scope && modeOf(index) === mode)) continue;
      const kind = `${scope}_${mode.replace('ENDING', '')}`;
      throw refusal(
        'FAILED_PRECONDITION',
        `The query requires a ${kind} index for collection ${collectionId} and field ${fieldPath}. ${link}`,
      );
    }
  }
}

/** A field as the admin API gives it. An override's `ttl` is `true`, or a state such as `'NEEDS_REPAIR'`. */
export function describeField(database, collectionGroup, fieldPath) {
  const override = overrideOf(database, collectionGroup, fieldPath);
  const ttl = override?.fieldPath === fieldPath && override.ttl;
  return {
    name: `${database.name}/collectionGroups/${collectionGroup}/fields/${fieldPath}`,
    indexConfig: {
      indexes: (override?.indexes ?? AUTOMATIC).map(({ queryScope = 'COLLECTION', ...mode }) => ({
        queryScope,
        fields: [{ fieldPath, ...mode }],
        state: 'READY',
      })),
      usesAncestorConfig: !override?.indexes || override.fieldPath !== fieldPath,
      ancestorField: `${database.name}/collectionGroups/__default__/fields/*`,
    },
    ttlConfig: ttl ? { state: ttl === true ? 'ACTIVE' : ttl } : undefined,
  };
}
