// A guarded listener talks to a stand-in for the server. Behind that, an unguarded listener follows the same target;
// the stand-in passes on its live documents, and takes each back at its deadline.
import { Duplex } from 'node:stream';
import type { DocumentSnapshot, Query, Timestamp } from 'firebase-admin/firestore';
import type { Sdk } from '../firestore-channel.ts';
import { detailOf, statusOf } from '../firestore-errors.ts';
import { type Document, type ListenRequest, STATUS, type StructuredQuery, type WireFilter } from '../firestore-wire.ts';
import { type Coverage, relativeName } from './coverage.ts';
import { Page } from './page.ts';
import { parseFieldPath } from './wire-fields.ts';

/** The SDK reopens a stream that has been silent for two minutes. */
const HEARTBEAT = 60_000;

const toDocument = (snapshot: DocumentSnapshot): Document =>
  (snapshot as DocumentSnapshot & { toDocumentProto(): Document }).toDocumentProto();

function unequalFields(filter: WireFilter | undefined): string[] {
  const test = filter?.fieldFilter ?? filter?.unaryFilter;
  if (test) return /THAN|NOT/.test(test.op) ? [test.field.fieldPath] : [];
  return filter?.compositeFilter?.filters.flatMap(unequalFields) ?? [];
}

/** A query that sends `structuredQuery` as it is. A listener sorts for itself, so it is told the server's order. */
function queryFor(coverage: Coverage, sdk: Sdk, parent: string, structuredQuery: StructuredQuery): Query {
  const order = new Map(structuredQuery.orderBy?.map(({ field, direction }) => [field.fieldPath, direction]));
  const last = [...order.values()].at(-1);
  for (const fieldPath of unequalFields(structuredQuery.where).sort()) {
    if (fieldPath !== '__name__' && !order.has(fieldPath)) order.set(fieldPath, last);
  }
  let query: Query = coverage.instance.collection('any');
  for (const [fieldPath, direction] of order) {
    query = query.orderBy(new sdk.FieldPath(...parseFieldPath(fieldPath)), direction === 'DESCENDING' ? 'desc' : 'asc');
  }
  return Object.assign(query, { toProto: () => ({ parent, structuredQuery }) });
}

export function listen(coverage: Coverage, sdk: Sdk, { addTarget }: ListenRequest): Duplex {
  const { core, instance } = coverage;
  const targetIds = [addTarget.targetId];
  const page = addTarget.query && new Page(addTarget.query.structuredQuery);
  const stream = new Duplex({ objectMode: true, read: () => undefined }).pause();
  const announce = (targetChangeType: string, more?: object): boolean =>
    stream.push({ targetChange: { targetChangeType, targetIds, ...more } });

  /** Undefined until the listener behind has spoken, and once all is over. */
  let heard: { snapshots: readonly DocumentSnapshot[]; readTime: Timestamp } | undefined;
  let shown = new Set<DocumentSnapshot>();
  let deadlines = new WeakMap<DocumentSnapshot, number>();
  let unsubscribe: () => void;
  let cancelTimer: (() => void) | undefined;

  function deadlineOf(snapshot: DocumentSnapshot): number {
    const deadline = deadlines.get(snapshot) ?? coverage.deadline(toDocument(snapshot));
    deadlines.set(snapshot, deadline);
    return deadline;
  }

  function follow(): void {
    const hear = (snapshots: readonly DocumentSnapshot[], readTime: Timestamp): void => {
      heard = { snapshots, readTime };
      update();
    };
    heard = undefined;
    unsubscribe = page
      ? queryFor(coverage, sdk, addTarget.query?.parent as string, page.query).onSnapshot(
          ({ docs, readTime }) => hear(docs, readTime),
          fail,
        )
      : instance
          .doc(relativeName(addTarget.documents?.documents[0] as string))
          .onSnapshot((snapshot) => hear(snapshot.exists ? [snapshot] : [], snapshot.readTime), fail);
  }

  function show(now: number): void {
    if (!heard) return;
    const live = heard.snapshots.filter((snapshot) => deadlineOf(snapshot) > now);
    if (page?.widen(heard.snapshots.length, live.length)) {
      unsubscribe();
      follow();
      return;
    }
    const next = new Set(live.slice(page?.start, page?.end));
    for (const gone of [...shown].filter((snapshot) => !next.has(snapshot))) {
      stream.push({ documentRemove: { document: toDocument(gone).name } });
    }
    for (const changed of [...next].filter((snapshot) => !shown.has(snapshot))) {
      stream.push({ documentChange: { document: toDocument(changed), targetIds } });
    }
    shown = next;
    const { seconds, nanoseconds: nanos } = heard.readTime;
    announce('CURRENT');
    announce('NO_CHANGE', { targetIds: [], readTime: { seconds, nanos } });

    cancelTimer?.();
    const soonest = live.reduce((time, snapshot) => Math.min(time, deadlineOf(snapshot)), Number.POSITIVE_INFINITY);
    cancelTimer = Number.isFinite(soonest) ? core.clock.at(soonest, update) : undefined;
  }

  function update(): void {
    Promise.resolve(core.clock.now()).then(show).catch(fail);
  }

  function fail(error: unknown): void {
    announce('REMOVE', { cause: { code: statusOf(error) ?? STATUS.CANCELLED, message: detailOf(error) } });
    stop();
  }

  const heartbeat = setInterval(() => announce('NO_CHANGE'), HEARTBEAT).unref();
  const releases = [
    core.onUpdate(() => {
      deadlines = new WeakMap();
      update();
    }),
    core.onClose(() => fail(new Error('The shelf that guards this listener is closed.'))),
  ];
  function stop(): void {
    heard = undefined;
    clearInterval(heartbeat);
    for (const release of [unsubscribe, cancelTimer, ...releases]) release?.();
  }

  announce('RESET');
  follow();
  // At once, and not on 'finish': the caller may go straight on to terminate(), which refuses while a listener is open.
  return Object.assign(stream.on('end', stop), {
    end() {
      stop();
      return stream;
    },
  });
}
