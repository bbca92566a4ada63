import type { Database } from 'firebase-admin/database';
import { ShelflifeError } from '../../policy/error.ts';

/** The address is a credential's destination, so it must be Google's, or an emulator's, which is sent none. */
const GOOGLE = /^[a-z\d-]+\.(firebaseio\.com|[a-z\d-]+\.firebasedatabase\.app)$/;
const EXAMPLE = 'https://NAME.firebaseio.com or https://NAME.REGION.firebasedatabase.app';

/** Where a config's `store` points. FIREBASE_DATABASE_EMULATOR_HOST takes the place of its host, as in the SDK. */
export function parseAddress(address: string): URL {
  const refuse = (message: string, hint: string): never => {
    throw new ShelflifeError('CONFIG', message, { hint });
  };
  const url = URL.canParse(address.trim()) ? new URL(address.trim()) : undefined;
  const name = url?.searchParams.get('ns') ?? (url && GOOGLE.test(url.host) ? url.hostname.split('.')[0] : undefined);
  if (
    !url ||
    !name ||
    !/^[\w-]+$/.test(name) ||
    !(GOOGLE.test(url.host) ? url.protocol === 'https:' : url.protocol === 'http:')
  ) {
    // The rest of an address may hold a database secret.
    return refuse(
      `${url?.origin ?? 'The store'} is not the address of a Realtime Database.`,
      `Copy it from above your data in the Firebase console: ${EXAMPLE}. An emulator is http://HOST:PORT/?ns=NAME.`,
    );
  }
  if (url.pathname !== '/') {
    refuse(
      `The store's address has the path ${url.pathname}.`,
      `Use ${url.origin}, and put the path in each policy's \`collection\`.`,
    );
  }
  const emulator = process.env.FIREBASE_DATABASE_EMULATOR_HOST;
  if (emulator && !URL.canParse(`http://${emulator}/`)) {
    refuse('FIREBASE_DATABASE_EMULATOR_HOST is not a host.', 'Set it like this: 127.0.0.1:9000');
  }
  const origin = emulator ? `http://${emulator}` : url.origin;
  return new URL(emulator || url.searchParams.has('ns') ? `${origin}/?ns=${name}` : origin);
}

interface Insides {
  readonly _delegate?: {
    readonly _repoInternal?: { readonly repoInfo_?: { toURLString(): string; readonly namespace: string } };
  };
}

/** Where an instance points. Its public methods leave out the name on an emulator, and connect when they are called. */
export function addressOf(database: Database): URL | undefined {
  const place = (database as Insides | undefined)?._delegate?._repoInternal?.repoInfo_;
  const url = place && new URL(place.toURLString());
  if (place && url?.protocol === 'http:') url.searchParams.set('ns', place.namespace);
  return url;
}
