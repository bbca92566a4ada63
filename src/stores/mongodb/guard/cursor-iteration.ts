import type { Document } from 'mongodb';
import { Batch, type Run } from './cursor-batch.ts';
import { nowIn } from './hiding.ts';
import { policiesOf, type Scope } from './scope.ts';

/** What a guarded cursor knows of how it is being read. */
export interface Reading {
  /** Absent until the query is sent, and if its results are not judged one by one. */
  run?: Run | undefined;
  /** `toArray` is taking all the results in one go, so the time at which the query runs will do. */
  atOnce: boolean;
}

/** The cursor's methods that hand out records, made to pass over those that have expired since the query ran. */
export function iterationMethods(scope: Scope, cursor: Document, reading: Reading): Document {
  const { hasNext, next, tryNext, toArray, readBufferedDocuments } = cursor;
  /** The batch of whose first record `hasNext` has told. That one must then be given. */
  let promised: Batch | undefined;

  function batch(): Batch | undefined {
    const { documents, deserializationOptions } = cursor;
    if (!reading.run || !documents) return undefined;
    if (!(documents instanceof Batch)) cursor.documents = new Batch(reading.run, documents, deserializationOptions);
    return cursor.documents;
  }

  function isReady(): boolean {
    if (!reading.run) return reading.atOnce || cursor.initialized || policiesOf(scope).length === 0;
    const now = scope.core.clock.now();
    return typeof now === 'number' && batch()?.startsLive(now) === true;
  }

  async function reachLive(): Promise<boolean> {
    while (await hasNext.call(cursor)) {
      const [records, now] = [batch(), await nowIn(scope)];
      if (!records || records.startsLive(now)) return true;
      const { session } = cursor;
      await records.dropExpired(now, session?.explicit && !session.hasEnded ? session : undefined);
    }
    return false;
  }

  const giving = (own: () => Promise<unknown>) => (): Promise<unknown> => {
    const isPromised = promised !== undefined && promised === cursor.documents && promised.length > 0;
    promised = undefined;
    return isPromised || isReady() ? own.call(cursor) : reachLive().then(() => own.call(cursor));
  };

  return {
    next: giving(next),
    tryNext: giving(tryNext),
    async hasNext(): Promise<boolean> {
      const has = await reachLive();
      promised = batch();
      return has;
    },
    toArray(): Promise<unknown> {
      reading.atOnce = !cursor.initialized;
      if (reading.atOnce) reading.run = undefined;
      return toArray.call(cursor).finally(() => {
        reading.atOnce = false;
      });
    },
    /** This cannot ask the server, so it stops before a record that may have expired. */
    readBufferedDocuments(most = Number.POSITIVE_INFINITY): Document[] {
      if (!reading.run) return readBufferedDocuments.call(cursor, most);
      const documents: Document[] = [];
      while (documents.length < most && isReady()) documents.push(...readBufferedDocuments.call(cursor, 1));
      if (documents.length > 0) promised = undefined;
      return documents;
    },
  };
}
