import { fstatSync, readdirSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';

const probe = await open(process.execPath);
const fileHandle = Object.getPrototypeOf(probe);
await probe.close();

function holds(folder: string, fd: number): boolean {
  const { dev, ino } = fstatSync(fd);
  try {
    return readdirSync(folder, { recursive: true, encoding: 'utf8' }).some((name) => {
      const found = statSync(join(folder, name), { throwIfNoEntry: false });
      return found?.dev === dev && found.ino === ino;
    });
  } catch {
    return false;
  }
}

/**
 * Runs `action` while, in this process, each file that the product writes under `folder` takes `freeBytes` and then
 * fails as on a full disk. The test's own `writeFile` and `writeFileSync` are not affected.
 */
export async function withFullDisk<T>(folder: string, action: () => Promise<T>, freeBytes = 0): Promise<T> {
  const { writeFile } = fileHandle;
  fileHandle.writeFile = async function (content, options) {
    const bytes = Buffer.from(content);
    if (bytes.length <= freeBytes || !holds(folder, this.fd)) return writeFile.call(this, content, options);
    await writeFile.call(this, bytes.subarray(0, freeBytes));
    throw Object.assign(new Error('ENOSPC: no space left on device, write'), { code: 'ENOSPC' });
  };
  try {
    return await action();
  } finally {
    fileHandle.writeFile = writeFile;
  }
}
