import type { DataSnapshot, Query } from 'firebase-admin/database';
import { type Scope, sightOf } from './coverage.ts';
import { guardSnapshot } from './guarded-snapshot.ts';
import { type Limit, pageOf, viewOf } from './view.ts';

/** A query with its limit kept apart, so that it can be asked again for more. */
export interface Question {
  readonly unlimited: Query;
  readonly limit?: Limit | undefined;
}

export const asking = ({ unlimited, limit }: Question, count = limit?.count): Query =>
  limit && count ? unlimited[limit.from](count) : unlimited;

/** Reads with `fetch`, and again for more children as long as expired ones leave the page short. */
export async function read(
  scope: Scope,
  question: Question,
  fetch: (query: Query) => Promise<DataSnapshot>,
): Promise<DataSnapshot> {
  const { core } = scope;
  await scope.writes.sent();
  for (let asked = question.limit?.count ?? 0; ; ) {
    const query = asking(question, asked);
    const { path, covers, gates } = sightOf(core, query);
    // The gates are asked first. Asked last, they might speak for a new record that has replaced the one that was read.
    const snapshot = await (gates.length > 0
      ? Promise.all([Promise.all(gates.map((gate) => gate.read())), fetch(query)]).then(([, answer]) => answer)
      : fetch(query));
    const now = covers.length + gates.length > 0 ? await core.clock.now() : 0;
    if (gates.some(({ deadline }) => deadline <= now)) return guardSnapshot(scope, snapshot, 'all');
    const view = viewOf(snapshot, path, covers, now);
    const page = question.limit ? pageOf(snapshot, view, question.limit, asked) : view;
    if (typeof page !== 'number') return guardSnapshot(scope, snapshot, page.mask);
    asked = page;
  }
}
