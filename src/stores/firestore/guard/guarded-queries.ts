import type { Duplex } from 'node:stream';
import { ShelflifeError } from '../../../policy/error.ts';
import type { Document, QueryRequest, Reply, StructuredQuery } from '../firestore-wire.ts';
import { type Coverage, decidingPaths } from './coverage.ts';
import { Page } from './page.ts';
import { Reader } from './reader.ts';
import { joinMasks, masked } from './wire-fields.ts';

export function refuse(what: string, why: string, hint: string): never {
  throw new ShelflifeError('UNSUPPORTED', `${what} cannot be guarded: ${why}.`, { hint });
}

export function refuseExplain({ explainOptions }: Pick<QueryRequest, 'explainOptions'>): void {
  if (explainOptions) refuse('explain()', 'its figures count expired documents', 'Explain the unguarded query.');
}

export const selecting = (fieldPaths: readonly string[]): StructuredQuery['select'] => ({
  fields: fieldPaths.map((fieldPath) => ({ fieldPath })),
});

/** The query's live documents. With no limit they stream; with one, the page is gathered first. */
export async function* liveDocuments(
  coverage: Coverage,
  reader: Reader,
  { parent, structuredQuery }: QueryRequest,
): AsyncGenerator<Document> {
  const asked = structuredQuery.select?.fields.map(({ fieldPath }) => fieldPath);
  const needed = decidingPaths(coverage.ofQuery({ parent, structuredQuery }));
  const page = new Page({ ...structuredQuery, select: asked && selecting(joinMasks(asked, needed)) });
  for (;;) {
    const gathered: Document[] = [];
    let [read, live] = [0, 0];
    for await (const { document } of reader.read('runQuery', { parent, structuredQuery: page.query })) {
      if (!document) continue;
      read++;
      if (coverage.deadline(document) <= (await coverage.core.clock.now())) continue;
      if (live++ < page.start || live > page.end) continue;
      const shown = asked ? masked(document, asked) : document;
      if (Number.isFinite(page.end)) gathered.push(shown);
      else yield shown;
    }
    if (!page.widen(read, live)) return yield* gathered;
  }
}

export async function runQuery(coverage: Coverage, request: QueryRequest, tag: string): Promise<Duplex> {
  if (coverage.ofQuery(request).length === 0) return coverage.instance.requestStream('runQuery', false, request, tag);
  refuseExplain(request);
  if (request.structuredQuery.findNearest) {
    refuse(
      'findNearest()',
      'expired documents would take the places of live neighbours',
      'Search the unguarded collection, then read what it finds with getAll() of the guarded instance.',
    );
  }
  const reader = new Reader(coverage.instance, tag, request);
  async function* replies(): AsyncGenerator<Reply> {
    let isEmpty = true;
    for await (const document of liveDocuments(coverage, reader, request)) {
      isEmpty = false;
      yield { document, readTime: reader.readTime };
    }
    if (isEmpty) yield { readTime: reader.readTime };
  }
  return reader.answer(replies());
}
