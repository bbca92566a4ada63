import { createHash } from 'node:crypto';
import type { DocumentReference, FieldPath, Query } from 'firebase-admin/firestore';
import type { FirestoreConnection } from './firestore-connection.ts';

const GROUP = '**/';
const LONGEST_ID = 1500;
const RESERVED_ID = /^(\.{0,2}|__.*__)$/s;

/** Whether a policy's `collection` names a collection group. */
export const isGroup = (collection: string): boolean => collection.startsWith(GROUP);

/** A collection's path without the slashes around it, which the SDK ignores too. */
export const pathOf = (collection: string): string => collection.replace(/^\/|\/$/g, '');

/** The last segment, by which indexes and TTL policies know a collection. */
export const groupIdOf = (collection: string): string => pathOf(collection).split('/').at(-1) as string;

export const isValidId = (id: string): boolean => !RESERVED_ID.test(id) && Buffer.byteLength(id) <= LONGEST_ID;

/** Every document of a collection or a group. */
export function queryOf({ db }: FirestoreConnection, collection: string): Query {
  return isGroup(collection) ? db.collectionGroup(groupIdOf(collection)) : db.collection(collection);
}

/** A record's id is its document's id or, in a collection group, its whole path. */
export function idOf(collection: string, path: string): string {
  return isGroup(collection) ? path : path.slice(path.lastIndexOf('/') + 1);
}

export function refOf({ db }: FirestoreConnection, collection: string, id: string): DocumentReference {
  return isGroup(collection) ? db.doc(id) : db.collection(collection).doc(id);
}

/** The SDK refuses some characters in a path that is given as text, but none in this form. */
export function fieldPathOf({ sdk }: FirestoreConnection, field: string): FieldPath {
  return new sdk.FieldPath(...field.split('.'));
}

const escapeUnit = (unit: string): string => `%${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Any text as text that Firestore can hold in an id, one to one. Most texts stay as they are. */
export function escapeText(text: string): string {
  const escaped = text.replace(/[%/\p{Cc}\p{Cs}]/gu, escapeUnit);
  return RESERVED_ID.test(escaped) ? `%-${escaped}` : escaped;
}

export function unescapeText(text: string): string {
  return text.replace(/%(-|[\da-f]{4})/g, (_, hex) => (hex === '-' ? '' : String.fromCharCode(Number(`0x${hex}`))));
}

/** The id of the document for any text. One that is too long becomes its hash, and cannot be read back. */
export function documentIdOf(text: string): string {
  const escaped = escapeText(text);
  return isValidId(escaped) ? escaped : `%#${createHash('sha256').update(escaped).digest('hex')}`;
}
