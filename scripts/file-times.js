// A reporter for Vitest. At the end of a run it prints how long each test file took, the longest first.
import { relative } from 'node:path';

export default class FileTimes {
  onTestRunEnd(modules) {
    const files = modules
      .map((module) => ({ path: relative('.', module.moduleId), ms: module.diagnostic().duration }))
      .sort((a, b) => b.ms - a.ms);
    const total = { path: 'in all, on several workers', ms: files.reduce((sum, { ms }) => sum + ms, 0) };
    for (const { path, ms } of [...files, total])
      console.log(`${(ms / 1000).toFixed(1).padStart(7)} s  ${path}`);
  }
}
