import type { Duplex } from 'node:stream';
import type { Document, GetRequest } from '../firestore-wire.ts';
import { type Coverage, decidingPaths } from './coverage.ts';
import { joinMasks, masked } from './wire-fields.ts';

/** Gets documents in the one request that it takes anyway, and turns each expired one into a missing one. */
export async function getDocuments(coverage: Coverage, request: GetRequest, tag: string): Promise<Duplex> {
  const { instance, core } = coverage;
  const policies = new Set(request.documents.flatMap((name) => coverage.ofDocument(name)));
  if (policies.size === 0) return instance.requestStream('batchGetDocuments', false, request, tag);

  const asked = request.mask?.fieldPaths;
  const sent = asked ? { ...request, mask: { fieldPaths: joinMasks(asked, decidingPaths([...policies])) } } : request;
  const before = await core.clock.now();
  const started = performance.now();
  const stream = await instance.requestStream('batchGetDocuments', false, sent, tag);
  // This listener is the first, so it changes each reply before the SDK sees it.
  return stream.on('data', (reply: { found?: Document; missing?: string }) => {
    const { found } = reply;
    if (!found) return;
    const now = core.clock.manual ? before : before + performance.now() - started;
    if (coverage.deadline(found) <= now) Object.assign(reply, { found: undefined, missing: found.name });
    else if (asked) reply.found = masked(found, asked);
  });
}

export async function listDocuments(
  coverage: Coverage,
  request: { parent: string; collectionId: string },
  tag: string,
): Promise<Document[]> {
  const policies = coverage.ofCollection(`${request.parent}/${request.collectionId}`);
  const mask = { fieldPaths: joinMasks([], decidingPaths(policies)) };
  const documents = (await coverage.instance.request('listDocuments', { ...request, mask }, tag)) as Document[];
  const now = await coverage.core.clock.now();
  return documents.filter((document) => coverage.deadline(document) > now);
}
