export type MongodbConnection = object;
