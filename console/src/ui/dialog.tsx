import { X } from 'lucide-react';
import { type ReactNode, useLayoutEffect, useRef, useState } from 'react';
import { useChange } from '../api/hooks.js';
import { Problem } from './states.js';

interface DialogProps {
  readonly title: string;
  readonly onClose: () => void;
  readonly children: ReactNode;
}

export function Dialog({ title, onClose, children }: DialogProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing it, unlike removing it, gives the focus back.
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <div className="heading">
        <h2>{title}</h2>
        <button type="button" className="quiet" aria-label="Close" onClick={() => dialog.current?.close()}>
          <X aria-hidden />
        </button>
      </div>
      {children}
    </dialog>
  );
}

interface ConfirmProps extends DialogProps {
  readonly verb: string;
  readonly isDangerous: boolean;
  readonly change: () => Promise<unknown>;
}

export function Confirm({ verb, isDangerous, change, children, ...dialog }: ConfirmProps): ReactNode {
  const { run, isBusy, error } = useChange();
  return (
    <Dialog {...dialog}>
      {children}
      <Problem error={error} />
      <div className="row end">
        <button type="button" onClick={dialog.onClose}>
          Cancel
        </button>
        <button
          type="button"
          className={isDangerous ? 'danger' : 'primary'}
          disabled={isBusy}
          onClick={() => run(() => change().then(dialog.onClose))}
        >
          {verb}
        </button>
      </div>
    </Dialog>
  );
}

/** Asks before an action that cannot be undone. */
export function ConfirmButton(props: Omit<ConfirmProps, 'onClose' | 'isDangerous'>): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" className="link" aria-label={props.title} onClick={() => setOpen(true)}>
        {props.verb}
      </button>
      {isOpen && <Confirm {...props} isDangerous onClose={() => setOpen(false)} />}
    </>
  );
}
