// Firestore's preconditions cannot test a field. So a write that depends on what is stored reads the document first,
// and is sent on condition that what it relied on still holds; if not, it reads again.
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { mustEvict } from '../../../engine/pending-edit.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { detailOf, isStale, statusOf } from '../firestore-errors.ts';
import { idOf } from '../firestore-paths.ts';
import { type Document, STATUS, type Write, type WriteReply, type WriteRequest } from '../firestore-wire.ts';
import { type Coverage, decidingPaths, relativeName } from './coverage.ts';
import { Reader } from './reader.ts';
import { stamp, type Update } from './stamping.ts';
import { isWithin, joinMasks, parseFieldPath } from './wire-fields.ts';

const MOST_ATTEMPTS = 50;

/** What was read, by name: `undefined` for a document that is not there. */
type Stored = Map<string, Document | undefined>;

const nameOf = (write: Write): string => write.delete ?? (write as Update).update.name;

/** An error like the one that Firestore itself would give. */
function refusal(status: keyof typeof STATUS, details: string): Error {
  return Object.assign(new Error(`${STATUS[status]} ${status}: ${details}`), { code: STATUS[status], details });
}

class GuardedCommit {
  readonly #coverage: Coverage;
  readonly #request: WriteRequest;
  readonly #tag: string;
  /** The first write to each document that a policy covers. Later ones find what that one has left. */
  readonly #firsts = new Map<string, Write>();
  /** In a transaction, the deletes that make way. */
  readonly #clearing: Write[] = [];

  constructor(coverage: Coverage, request: WriteRequest, tag: string) {
    this.#coverage = coverage;
    this.#request = request;
    this.#tag = tag;
    for (const write of request.writes) {
      const name = nameOf(write);
      if (!this.#firsts.has(name) && coverage.ofDocument(name).length > 0) this.#firsts.set(name, write);
    }
  }

  async send(retryCodes: number[] | undefined): Promise<WriteReply> {
    const { instance, core } = this.#coverage;
    if (this.#firsts.size === 0)
      return (await instance.request('commit', this.#request, this.#tag, retryCodes)) as WriteReply;

    let failed: { error: unknown; versions: string } | undefined;
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      if (attempt > 1) await sleep(Math.random() * 10 * attempt);
      const stored = await this.#read(failed !== undefined);
      const versions = JSON.stringify([...stored].map(([name, document]) => [name, document?.updateTime]).sort());
      // Nothing that we relied on has changed, so it was the caller's own precondition that failed.
      if (failed?.versions === versions) throw failed.error;

      const now = await core.clock.now();
      this.#checkPreconditions(stored, now);
      const writes = this.#prepare(stored, now);
      if (!(await this.#makeWay(stored, now))) continue;
      try {
        const request = { ...this.#request, writes: [...this.#clearing, ...writes] };
        const reply = (await instance.request('commit', request, this.#tag, retryCodes)) as WriteReply;
        const written = [...this.#firsts].flatMap(([name, { update }]) =>
          update ? this.#coverage.ofDocument(name) : [],
        );
        await Promise.all([...new Set(written)].map((policy) => core.wrote(policy)));
        return { ...reply, writeResults: reply.writeResults.slice(this.#clearing.length) };
      } catch (error) {
        if (!isStale(error) || this.#request.transaction) throw error;
        failed = { error, versions };
      }
    }
    throw refusal('ABORTED', 'Too much contention on these documents. Please try again.');
  }

  async #dependsOnStored(name: string, { updateMask, currentDocument }: Write, hasFailed: boolean): Promise<boolean> {
    // A create rarely collides, so it is simply tried. A transaction has only one try.
    if (currentDocument?.exists === false) return hasFailed || this.#request.transaction !== undefined;
    if (updateMask || currentDocument) return true;
    const owed = this.#coverage.ofDocument(name).map((policy) => mustEvict(this.#coverage.core, policy));
    return (await Promise.all(owed)).includes(true);
  }

  async #read(hasFailed: boolean): Promise<Stored> {
    const stored: Stored = new Map();
    for (const [name, write] of this.#firsts) {
      if (await this.#dependsOnStored(name, write, hasFailed)) stored.set(name, undefined);
    }
    if (stored.size === 0) return stored;
    const documents = [...stored.keys()];
    const policies = new Set(documents.flatMap((name) => this.#coverage.ofDocument(name)));
    const mask = { fieldPaths: joinMasks([], decidingPaths([...policies])) };
    const reader = new Reader(this.#coverage.instance, this.#tag, this.#request);
    for await (const { found } of reader.read('batchGetDocuments', {
      database: this.#request.database,
      documents,
      mask,
    })) {
      if (found) stored.set(found.name, found);
    }
    return stored;
  }

  #isLive(document: Document | undefined, now: number): document is Document {
    return document !== undefined && this.#coverage.deadline(document) > now;
  }

  #checkPreconditions(stored: Stored, now: number): void {
    for (const [name, document] of stored) {
      const { exists, updateTime } = this.#firsts.get(name)?.currentDocument ?? {};
      const isLive = this.#isLive(document, now);
      if (isLive && exists === false) throw refusal('ALREADY_EXISTS', `Document already exists: ${name}`);
      if (!isLive && exists) throw refusal('NOT_FOUND', `No document to update: ${name}`);
      if (!isLive && updateTime) throw refusal('FAILED_PRECONDITION', `The document no longer exists: ${name}`);
    }
  }

  #prepare(stored: Stored, now: number): Write[] {
    const exists = new Map([...stored].map(([name, document]) => [name, this.#isLive(document, now)]));
    return this.#request.writes.map((write) => {
      const name = nameOf(write);
      if (!this.#firsts.has(name)) return write;
      const isFresh = !exists.get(name);
      exists.set(name, write.update !== undefined);
      if (!write.update) return write;
      const isFirstMerge = write.updateMask && write === this.#firsts.get(name);
      const under = isFresh ? 'nothing' : (isFirstMerge && stored.get(name)) || 'unknown';
      const stamped = stamp(this.#coverage, write as Update, under, now);
      if (!isFirstMerge || write.currentDocument?.updateTime) return stamped;
      // A write that could move the deadline must not land on a version that someone has just made expire.
      const updateTime = !isFresh && this.#movesDeadline(stamped) ? stored.get(name)?.updateTime : undefined;
      return { ...stamped, currentDocument: updateTime ? { updateTime } : { exists: !isFresh } };
    });
  }

  #movesDeadline({ update, updateMask, updateTransforms = [] }: Update): boolean {
    const written = [...(updateMask?.fieldPaths ?? []), ...updateTransforms.map(({ fieldPath }) => fieldPath)];
    const deciding = decidingPaths(this.#coverage.ofDocument(update.name));
    return written
      .map(parseFieldPath)
      .some((path) => deciding.some((one) => isWithin(path, one) || isWithin(one, path)));
  }

  /** Removes the expired documents. False if one has not gone by our hand, so that it must be read again. */
  async #makeWay(stored: Stored, now: number): Promise<boolean> {
    const expired = new Map<FieldPolicy, Document[]>();
    for (const document of stored.values()) {
      const policy = document && this.#coverage.expiredBy(document, now);
      if (!policy) continue;
      const documents = expired.get(policy) ?? [];
      documents.push(document);
      expired.set(policy, documents);
    }
    this.#clearing.length = 0;
    for (const [policy, documents] of expired) {
      if ((await this.#evict(policy, documents)) < documents.length) return false;
    }
    return true;
  }

  async #evict(policy: FieldPolicy, documents: readonly Document[]): Promise<number> {
    const { core, instance } = this.#coverage;
    const { database, transaction } = this.#request;
    const ids = documents.map(({ name }) => idOf(policy.collection, relativeName(name)));
    if (!transaction) return core.evict(policy, ids);
    if (await core.feedsOutbox(policy)) {
      // The transaction's locks would keep the outbox waiting. The SDK runs an aborted transaction again.
      await instance.request('rollback', { database, transaction }, this.#tag);
      await core.evict(policy, ids);
      throw refusal('ABORTED', 'An expired document had to make way for this transaction. Please try again.');
    }
    return core.evict(policy, ids, async (cutoff) => {
      if (documents.some((document) => this.#coverage.deadlineBy(policy, document) > cutoff)) return 0;
      for (const { name, updateTime } of documents)
        this.#clearing.push({ delete: name, currentDocument: { updateTime } });
      return documents.length;
    });
  }
}

export function commit(
  coverage: Coverage,
  request: WriteRequest,
  tag: string,
  retryCodes?: number[],
): Promise<WriteReply> {
  return new GuardedCommit(coverage, request, tag).send(retryCodes);
}

/** A BulkWriter's writes succeed or fail one by one, so each is a commit of its own. */
export async function batchWrite(
  coverage: Coverage,
  request: WriteRequest,
  tag: string,
  retryCodes?: number[],
): Promise<WriteReply> {
  if (request.writes.every((write) => coverage.ofDocument(nameOf(write)).length === 0)) {
    return (await coverage.instance.request('batchWrite', request, tag, retryCodes)) as WriteReply;
  }
  const outcomes = await pMap(request.writes, (write) =>
    commit(coverage, { ...request, writes: [write] }, tag, retryCodes).then(
      ({ writeResults: [result = {}] }) => ({ result, status: { code: 0 } }),
      (error: unknown) => ({
        result: {},
        status: { code: statusOf(error) ?? STATUS.INVALID_ARGUMENT, message: detailOf(error) },
      }),
    ),
  );
  return { writeResults: outcomes.map(({ result }) => result), status: outcomes.map(({ status }) => status) };
}
