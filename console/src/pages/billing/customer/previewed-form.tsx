import { type ComponentProps, type ReactNode, useState } from 'react';
import { Form } from '../../../ui/controls.js';
import { ConfirmPreview, Dialog } from '../../../ui/dialog.js';

/** A change, with its preview. Both are made from the same reading of the form. */
export type Proposal<Shown> = Omit<ComponentProps<typeof ConfirmPreview<Shown>>, 'onClose'>;

interface PreviewedFormProps<Shown> {
  readonly title: string;
  readonly propose: (field: (name: string) => string | undefined) => Proposal<Shown>;
  /** The fields. */
  readonly children: ReactNode;
}

/** A button that opens a form. The form leads only to a preview, and leaving that returns to the form. */
export function PreviewedForm<Shown>({ title, propose, children }: PreviewedFormProps<Shown>): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const [proposal, setProposal] = useState<Proposal<Shown>>();
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        {title}
      </button>
      {isOpen && (
        <Dialog title={title} onClose={() => setOpen(false)}>
          <Form className="stack" onSubmit={(field) => setProposal(propose(field))}>
            {children}
            <div className="row end">
              <button type="submit" className="primary">
                Preview
              </button>
            </div>
          </Form>
        </Dialog>
      )}
      {proposal && (
        <ConfirmPreview
          {...proposal}
          change={(shown) => proposal.change(shown).then(() => setOpen(false))}
          onClose={() => setProposal(undefined)}
        />
      )}
    </>
  );
}
