import { Plus } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { useLocation } from 'wouter';
import { useCaller } from '../../api/hooks.js';
import { call, path } from '../../api/request.js';
import { Input, type ReadField } from '../../ui/controls.js';
import { FormDialog } from '../../ui/dialog.js';

/** Making one that exists changes nothing, and leads to it. */
export function NewNamespace(): ReactNode {
  const { admin, manage } = useCaller();
  const [, navigate] = useLocation();
  const [isOpen, setOpen] = useState(false);
  async function make(field: ReadField): Promise<void> {
    const namespace = field('name')?.trim() ?? '';
    await call('PATCH /v1/namespaces/{namespace}', { path: { namespace }, body: {} });
    navigate(path`/namespaces/${namespace}?tab=retention`);
  }
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        <Plus aria-hidden />
        New namespace
      </button>
      {isOpen && (
        <FormDialog
          title="New namespace"
          verb="Make it"
          labels={{}}
          change={make}
          onClose={() => setOpen(false)}
        >
          <Input label="Name" name="name" required />
          {!admin && <p className="note">It must match {manage.join(' or ')}.</p>}
        </FormDialog>
      )}
    </>
  );
}
