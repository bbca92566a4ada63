export type Inspector = object;
