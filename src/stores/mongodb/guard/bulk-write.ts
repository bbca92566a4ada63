import type { AnyBulkWriteOperation, BulkWriteResult, Document } from 'mongodb';
import { ShelflifeError } from '../../../policy/error.ts';
import { BulkOutcome } from './bulk-outcome.ts';
import { checkHiddenMatches } from './hidden-matches.ts';
import { nowIn } from './hiding.ts';
import { isDuplicateKey, Way } from './make-way.ts';
import { afterWrite, Preparer, returnId } from './prepared-write.ts';
import { type CallOptions, policiesOf, type Scope, type Write } from './scope.ts';

/** Each operation's kind, and the key that holds its document. A delete has neither. */
const OPERATIONS = new Map<string, [kind: Write['kind'], key: string] | undefined>([
  ['insertOne', ['insert', 'document']],
  ['replaceOne', ['replace', 'replacement']],
  ['updateOne', ['update', 'update']],
  ['updateMany', ['update', 'update']],
  ['deleteOne', undefined],
  ['deleteMany', undefined],
]);
const NAMES = [...OPERATIONS.keys()];

interface Parsed {
  readonly name: string;
  readonly model: Document;
  readonly write: Write | undefined;
}

function parse(operation: Document | undefined, index: number): Parsed {
  const name = NAMES.find((known) => operation?.[known]);
  if (!operation || !name) {
    throw new ShelflifeError('USAGE', `Operation ${index} of the bulk write is of no kind that shelflife can guard.`, {
      hint: `Use ${NAMES.join(', ')}.`,
    });
  }
  const [kind, key = ''] = OPERATIONS.get(name) ?? [];
  // The driver also takes an insert's document by itself.
  const model = kind === 'insert' ? { document: operation[name].document ?? operation[name] } : operation[name];
  const many = name === 'updateMany';
  return { name, model, write: kind && { kind, filter: model.filter, change: model[key], many, options: model } };
}

function toOperation({ name, model }: Parsed, write: Write | undefined, preparer: Preparer): Document {
  const [, key = ''] = OPERATIONS.get(name) ?? [];
  if (!write) return { [name]: { ...model, filter: preparer.hide(model.filter) } };
  return { [name]: { ...model, filter: write.filter, [key]: write.change } };
}

/** Sends the operations, then those that expired records have stopped, until none is left or one fails for good. */
async function send(scope: Scope, operations: Document[], writes: (Write | undefined)[], call: CallOptions) {
  const ordered = call.ordered !== false;
  const way = new Way(scope, call);
  const writesAt = (places: number[]): Write[] => places.flatMap((place) => writes[place] ?? []);
  const canRetry = (place: number): boolean => writes[place] !== undefined && way.canRetry(writes[place]);
  let places = [...operations.keys()];
  const beforehand = writesAt(places.filter((place) => !canRetry(place)));
  if (beforehand.length > 0) await way.clear(beforehand);

  const outcome = new BulkOutcome(ordered);
  const tries = new Map<number, number>();
  while (places.length > 0) {
    const sent = places;
    const batch = sent.map((place) => operations[place]) as AnyBulkWriteOperation[];
    const errors = await outcome.add(sent, scope.handle.bulkWrite(batch, call));
    const stopped = errors.filter((error) => isDuplicateKey(error) && canRetry(error.index)).map(({ index }) => index);
    const [first] = stopped;
    if (first === undefined) break;

    const rest = ordered ? sent.filter((place) => place > first) : [];
    // One expired key in a batch seldom comes alone, and an ordered batch would stop at each.
    const clearing = writesAt(tries.size === 0 ? [...stopped, ...rest] : stopped);
    const found = await way.clear(clearing).catch((cause: unknown) => outcome.fail(cause));
    for (const place of stopped) tries.set(place, (tries.get(place) ?? 0) + 1);
    const again = stopped.filter((place) => Way.isWorthRetrying(writes[place] as Write, tries.get(place) ?? 0, found));
    outcome.forgive(again);
    // The driver numbers an unordered batch's upserts rightly only if its updates stand together.
    const isInsert = (place: number): number => Number(writes[place]?.kind === 'insert');
    places = again.length === 0 ? [] : [...again.sort((one, other) => isInsert(other) - isInsert(one)), ...rest];
  }
  try {
    return outcome.result();
  } catch (error) {
    throw way.labelled(error);
  }
}

export async function bulkWrite(scope: Scope, given: unknown, call: CallOptions): Promise<BulkWriteResult> {
  const policies = policiesOf(scope);
  if (policies.length === 0 || !Array.isArray(given) || given.length === 0) {
    return scope.handle.bulkWrite(given as AnyBulkWriteOperation[], call);
  }
  const parsed = Array.from(given, parse);
  await checkHiddenMatches(scope, parsed, call);
  const preparer = new Preparer(scope, policies, await nowIn(scope));
  await preparer.readUpserts(
    parsed.flatMap(({ write }) => write ?? []),
    call,
  );
  const writes = parsed.map(({ write }) => write && preparer.prepare(write));
  const operations = parsed.map((one, place) => toOperation(one, writes[place], preparer));
  try {
    const result = await send(scope, operations, writes, call);
    await afterWrite(scope, policies, call);
    return result;
  } finally {
    for (const [place, { write }] of parsed.entries()) if (write) returnId(write, writes[place] as Write);
  }
}

export async function insertMany(scope: Scope, documents: Document[], call: CallOptions): Promise<unknown> {
  const { handle } = scope;
  if (!Array.isArray(documents) || policiesOf(scope).length === 0) return handle.insertMany(documents, call);
  const operations = documents.map((document) => ({ insertOne: { document } }));
  const { insertedCount, insertedIds } = await bulkWrite(scope, operations, call);
  return { acknowledged: (call.writeConcern ?? handle.writeConcern)?.w !== 0, insertedCount, insertedIds };
}
