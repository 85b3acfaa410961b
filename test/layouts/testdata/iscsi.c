#include <target/iscsi/iscsi_target_core.h>

static void show(struct iscsit_session *s)
{
	pr_info("seen session %u, tsih %u, state %u, %d connections, of %s\n", s->sid, s->tsih, s->session_state,
		atomic_read(&s->nconn), s->sess_ops->InitiatorName);
}

#define FUNCTION "iscsit_close_session"
#include "probe.h"
