import type { Readable } from 'node:stream';
import type { Usage } from '../../engine/store.ts';
import type { AggregationRequest, Reply, WriteReply, WriteRequest } from './firestore-wire.ts';

const ENTRIES_PER_READ = 1000;

/** Counts what Google bills, from the requests and replies that pass. */
export class Meter {
  readonly #usage = { reads: 0, writes: 0, deletes: 0 };

  get usage(): Usage {
    return { ...this.#usage };
  }

  countReply(method: string, request: object, reply: unknown): void {
    if (method === 'listCollectionIds') this.#usage.reads++;
    if (method === 'listDocuments') this.#usage.reads += Math.max(1, (reply as unknown[]).length);
    for (const [at, write] of ((request as Partial<WriteRequest>).writes ?? []).entries()) {
      if (!(reply as WriteReply).status?.[at]?.code) this.#usage[write.delete ? 'deletes' : 'writes']++;
    }
  }

  countStream(request: object, stream: Readable): void {
    const counter = (request as Partial<AggregationRequest>).structuredAggregationQuery?.aggregations.find(
      ({ count }) => count,
    );
    // Any query costs one read, which also pays for its first document.
    this.#usage.reads++;
    let prepaid = 1;
    stream.on('data', ({ document, found, missing, documentChange, documentRemove, result }: Reply) => {
      const entries = counter && typeof result === 'object' && result?.aggregateFields[counter.alias]?.integerValue;
      const billed = document || found || missing || documentChange || documentRemove;
      const reads = billed ? 1 : Math.ceil(Number(entries ?? 0) / ENTRIES_PER_READ);
      if (reads === 0) return;
      this.#usage.reads += reads - prepaid;
      prepaid = 0;
    });
  }
}
