import { aggregate, aggregatedQuery, compileQuery } from './query.js';
import { invalid, refusal, unimplemented } from './status.js';
import { begin, consistently, rollBack, validate } from './transactions.js';
import { compareNames, project } from './values.js';
import { checkName, checkSize, commit, nameOf } from './writes.js';

function checkWritable(database, writes, { privileged }) {
  if (database.readOnly && !privileged) throw refusal('PERMISSION_DENIED', 'Missing or insufficient permissions.');
  checkSize(database, writes);
}

/** The distinct first segments below `parent` of the given names. */
const childrenOf = (parent, names) => [...new Set(names.map((name) => name.slice(parent.length + 1).split('/')[0]))];

function pageOf(ids, { pageSize, pageToken }) {
  const left = ids.sort(compareNames).filter((id) => !pageToken || compareNames(id, pageToken) > 0);
  const page = left.slice(0, Math.min(pageSize || 300, 300));
  return { page, nextPageToken: page.length < left.length ? page.at(-1) : undefined };
}

/** Each method gets the database, the request and the caller, and gives its reply: for a stream, a list of them. */
export const dataMethods = {
  BatchGetDocuments(database, request, { usage }) {
    const names = [...new Set(request.documents)];
    for (const name of names) checkName(database, name);
    const read = (time) => ({ documents: names.map((name) => database.get(name, time)) });
    const { documents, readTime, opening } = consistently(database, request, read);
    usage.reads += names.length;
    const mask = request.mask && (request.mask.fieldPaths ?? []);
    const replies = documents.map((found, at) => (found ? { found: project(found, mask) } : { missing: names[at] }));
    return [...opening, ...replies.map((reply) => ({ ...reply, readTime }))];
  },

  RunQuery(database, request, { usage }) {
    if (request.explainOptions) throw unimplemented('explain');
    const run = compileQuery(database, request.parent, request.structuredQuery);
    const { documents, skipped, readTime, opening } = consistently(database, request, run);
    usage.reads += Math.max(1, documents.length + skipped);
    const replies = documents.map((document) => ({ document, readTime }));
    return [...opening, ...(replies.length > 0 ? replies : [{ readTime }])];
  },

  RunAggregationQuery(database, request, { usage }) {
    if (request.explainOptions) throw unimplemented('explain');
    const query = request.structuredAggregationQuery;
    const run = compileQuery(database, request.parent, aggregatedQuery(query));
    const { documents, skipped, readTime, opening } = consistently(database, request, run);
    usage.reads += Math.max(1, Math.ceil((documents.length + skipped) / 1000));
    const aggregateFields = Object.fromEntries(query.aggregations.map((one) => [one.alias, aggregate(documents, one)]));
    return [...opening, { result: { aggregateFields }, readTime }];
  },

  ListDocuments(database, request, { usage }) {
    if (request.orderBy || request.consistencySelector) throw unimplemented('ordered or consistent listing');
    const collection = `${request.parent}/${request.collectionId}`;
    const present = [...database.documentsUnder(request.parent, request)].map(({ name }) => name);
    const names = [...present, ...(request.showMissing ? database.collectionsUnder(collection) : [])];
    const { page, nextPageToken } = pageOf(childrenOf(collection, names), request);
    usage.reads += Math.max(1, page.length);
    const documents = page.map((id) => {
      const found = database.get(`${collection}/${id}`);
      return found ? project(found, request.mask && (request.mask.fieldPaths ?? [])) : { name: `${collection}/${id}` };
    });
    return { documents, nextPageToken };
  },

  ListCollectionIds(database, request, { usage }) {
    const { page, nextPageToken } = pageOf(
      childrenOf(request.parent, database.collectionsUnder(request.parent)),
      request,
    );
    usage.reads++;
    return { collectionIds: page, nextPageToken };
  },

  BeginTransaction: (database, { options }) => ({ transaction: begin(database, options) }),

  Rollback(database, { transaction }) {
    rollBack(database, transaction);
    return {};
  },

  Commit(database, { writes = [], transaction }, caller) {
    if (transaction) validate(database, transaction);
    checkWritable(database, writes, caller);
    return commit(database, writes, caller.usage);
  },

  BatchWrite(database, { writes = [] }, caller) {
    checkWritable(database, writes, caller);
    if (new Set(writes.map(nameOf)).size < writes.length) throw invalid('A document cannot be written more than once.');
    const outcomes = writes.map((write) => {
      try {
        return { result: commit(database, [write], caller.usage).writeResults[0], status: { code: 0 } };
      } catch ({ code, message }) {
        return { result: {}, status: { code, message } };
      }
    });
    return { writeResults: outcomes.map(({ result }) => result), status: outcomes.map(({ status }) => status) };
  },
};
