// Transactions in Firestore's optimistic mode: they take no locks, and a commit aborts if what was read has changed.
import { randomBytes } from 'node:crypto';
import { invalid, refusal } from './status.js';
import { toMicros, toTimestamp } from './values.js';

const versionsOf = (documents) =>
  documents.map((document) => document && `${document.name}@${toMicros(document.updateTime)}`).join();

export function begin(database, { readOnly } = {}) {
  const id = randomBytes(8);
  const readTime = readOnly && (readOnly.readTime ? toMicros(readOnly.readTime) : database.tick());
  database.transactions.set(id.toString('hex'), { readTime, checks: [] });
  return id;
}

function find(database, id) {
  const transaction = database.transactions.get(id.toString('hex'));
  if (!transaction) throw invalid('The referenced transaction has expired or is no longer valid.');
  return transaction;
}

/** Runs `read(time)`, which gives `{ documents }`, as the request's consistency asks. `opening` starts the reply. */
export function consistently(database, request, read) {
  const begun = request.newTransaction && begin(database, request.newTransaction);
  const id = begun ?? request.transaction;
  const transaction = id && find(database, id);
  const time = request.readTime ? toMicros(request.readTime) : transaction?.readTime;
  const result = read(time);
  transaction?.checks.push(() => versionsOf(read().documents) === versionsOf(result.documents));
  return { ...result, readTime: toTimestamp(time ?? database.tick()), opening: begun ? [{ transaction: begun }] : [] };
}

export function rollBack(database, id) {
  database.transactions.delete(id.toString('hex'));
}

/** Ends a transaction that is about to commit. */
export function validate(database, id) {
  const { readTime, checks } = find(database, id);
  rollBack(database, id);
  if (readTime) throw invalid('Cannot modify entities in a read-only transaction.');
  if (!checks.every((holds) => holds())) throw refusal('ABORTED', 'Aborted due to cross-transaction contention.');
}
