import type { CascadeLink, Dialect, Refusal } from '../../policy/policy.ts';
import { isGroup, isValidId, pathOf } from './firestore-paths.ts';

function refuseCollection(key: string, collection: string): Refusal | undefined {
  const segments = pathOf(collection).split('/');
  const names = isGroup(collection) ? segments.slice(1) : segments;
  const last = segments.at(-1);
  const refusal = (why: string, hint: string): Refusal => ({ key, message: `"${collection}" ${why}.`, hint });
  if (names.some((name) => /^(\*+|\$.+|\{.*\})$/.test(name)) || (isGroup(collection) && names.length !== 1)) {
    return refusal('has a wildcard that Firestore cannot query', `For every collection of one name, write **/${last}.`);
  }
  if (!names.every(isValidId)) return refusal('is not a path that Firestore can hold', 'Check the name.');
  if (names.length % 2 === 0) return refusal('names a document', 'Name a collection, such as rooms/a/messages.');
  if (isGroup(collection) && last?.startsWith('_shelflife')) return refusal("is shelflife's own", 'Name one of yours.');
  return undefined;
}

const collectionsOf = (links: readonly CascadeLink[]): string[] =>
  links.flatMap(({ collection, cascade }) => [collection, ...collectionsOf(cascade)]);

export const dialect: Dialect = {
  title: 'Firestore',
  formats: ['date', 'millis', 'seconds', 'iso'],

  refuse(policy) {
    if (policy.kind === 'partitions') {
      return {
        key: 'partitions',
        message: 'Firestore cannot drop a collection: each document is read and deleted in any case.',
        hint: 'Use `since` and `keep` on a field.',
      };
    }
    const fields = [policy.field, ...policy.where.map(({ field }) => field)];
    const bad = fields.find((field) => field.split('.').some((name) => /^(|__.*__|\$key)$/s.test(name)));
    if (bad !== undefined) {
      const key = bad === policy.field ? policy.mode : 'where';
      return { key, message: `"${bad}" is not a field of a Firestore document.`, hint: 'Name a field that it holds.' };
    }
    const children = typeof policy.cascade === 'object' ? collectionsOf(policy.cascade) : [];
    return (
      refuseCollection('collection', policy.collection) ??
      children.map((child) => refuseCollection('cascade', child)).find(Boolean)
    );
  },
};
