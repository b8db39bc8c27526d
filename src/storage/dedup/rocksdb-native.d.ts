// The package has no types. These are the parts of it that are used here.
declare module 'rocksdb-native' {
  interface Batch {
    flush(): Promise<void>;
    destroy(): void;
  }

  interface ReadBatch extends Batch {
    get(key: Buffer): Promise<Buffer | null>;
  }

  interface WriteBatch extends Batch {
    tryPut(key: Buffer, value: Buffer): void;
    tryDelete(key: Buffer): void;
    tryDeleteRange(from: Buffer, to: Buffer): void;
  }

  export default class RocksDB {
    static readonly constants: { readonly bottommostLevelCompaction: { readonly FORCE: number } };
    constructor(path: string, options: Readonly<Record<string, number | boolean>>);
    ready(): Promise<void>;
    close(): Promise<void>;
    flush(): Promise<void>;
    read(options: { capacity: number }): ReadBatch;
    write(options: { capacity: number }): WriteBatch;
    iterator(range: {
      gte: Buffer;
      lt: Buffer;
      limit: number;
      capacity: number;
    }): AsyncIterable<{ key: Buffer; value: Buffer }>;
    compactRange(from: Buffer, to: Buffer, options: { bottommostLevelCompaction: number }): Promise<void>;
    getProperty(name: string): Promise<string | undefined>;
  }
}
