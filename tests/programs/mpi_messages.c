/* Point-to-point calls between two ranks. */
#include "mpi_cases.h"

enum { MANY = 200 };
static int out[1000], in[1000];

/* Eight rounds of MANY messages from 0 to 1, each completed by another call on both sides. */
static void completions(void) {
    for (int round = 0; round < 8; round++) {
        MPI_Request requests[MANY + 1];
        MPI_Status statuses[MANY + 1], *all = round % 2 ? MPI_STATUSES_IGNORE : statuses;
        int indices[MANY + 1], index, flag, some;
        requests[MANY] = MPI_REQUEST_NULL;
        for (int i = 0; i < MANY; i++) {
            out[i] = round + i;
            if (rank == 0) MPI_Isend(&out[i], 1, MPI_INT, 1, i, WORLD, &requests[i]);
            else MPI_Irecv(&in[i], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[i]);
        }
        for (int done = 0; done < MANY;) {
            switch (round) {
            case 0: MPI_Waitall(MANY + 1, requests, all), done = MANY; break;
            case 1: MPI_Wait(&requests[done++], MPI_STATUS_IGNORE); break;
            case 2: MPI_Waitany(MANY + 1, requests, &index, statuses), done++; break;
            case 3: MPI_Waitsome(MANY + 1, requests, &some, indices, all), done += some; break;
            case 4: MPI_Test(&requests[done], &flag, statuses), done += flag; break;
            case 5: MPI_Testall(MANY + 1, requests, &flag, all), done = flag * MANY; break;
            case 6: MPI_Testsome(MANY + 1, requests, &some, indices, all), done += some; break;
            case 7: MPI_Testany(MANY + 1, requests, &index, &flag, MPI_STATUS_IGNORE), done += flag;
            }
        }
        for (int i = 0; i < MANY && rank == 1; i++) {
            CHECK(in[i] == round + i && (round > 0 || statuses[i].MPI_TAG == i));
        }
        MPI_Waitany(MANY, requests, &index, MPI_STATUS_IGNORE);
        MPI_Testsome(MANY, requests, &some, indices, all);
        CHECK(index == MPI_UNDEFINED && some == MPI_UNDEFINED);
    }
    MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE);
}

/* Nothing here is a message. */
static void no_messages(void) {
    MPI_Request requests[2];
    MPI_Status status;
    int is_cancelled;
    MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Irecv(in, 1, MPI_INT, 1 - rank, 0, WORLD, requests);
    MPI_Cancel(requests);
    MPI_Wait(requests, &status);
    MPI_Test_cancelled(&status, &is_cancelled);
    CHECK(is_cancelled);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK(MPI_Send(out, 1, MPI_INT, 7, 0, WORLD) != MPI_SUCCESS);
    CHECK(MPI_Send(out, 1, MPI_DATATYPE_NULL, 0, 0, WORLD) != MPI_SUCCESS);
    CHECK(MPI_Send(out, 1, MPI_INT, 0, 0, MPI_COMM_NULL) != MPI_SUCCESS);
    CHECK(MPI_Bcast(out, -1, MPI_INT, 0, WORLD) != MPI_SUCCESS);
}

/* A receive that fails for lack of room has still taken its message: two, of 2 ints. */
static void truncated(void) {
    MPI_Request request;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < 2 && rank == 0; i++) MPI_Send(out, 2, MPI_INT, 1, 0, WORLD);
    if (rank == 0) return;
    CHECK(MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);
    MPI_Irecv(in, 1, MPI_INT, 0, 0, WORLD, &request);
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) != MPI_SUCCESS);
}

/* Four messages from 0 to 1, of 1, 2, 4 and 8 ints, each sent and found in another way. */
static void probes(void) {
    MPI_Request request;
    MPI_Message message;
    int flag = 0;
    if (rank == 0) {
        MPI_Buffer_attach(in, sizeof in);
        MPI_Ssend(out, 1, MPI_INT, 1, 0, WORLD);
        MPI_Bsend(out, 2, MPI_INT, 1, 0, WORLD);
        MPI_Issend(out, 4, MPI_INT, 1, 0, WORLD, &request);
        MPI_Request_free(&request);
        MPI_Send(out, 8, MPI_INT, 1, 0, WORLD);
    } else {
        MPI_Probe(MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(in, 9, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        while (!flag) MPI_Iprobe(0, 0, WORLD, &flag, MPI_STATUS_IGNORE);
        MPI_Recv(in, 9, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Mprobe(0, 0, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(in, 9, MPI_INT, &message, MPI_STATUS_IGNORE);
        for (flag = 0; !flag;) MPI_Improbe(0, 0, WORLD, &flag, &message, MPI_STATUS_IGNORE);
        MPI_Imrecv(in, 9, MPI_INT, &message, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
}

/* Ten messages of 3 ints each way. */
static void persistent(void) {
    MPI_Request requests[2];
    MPI_Send_init(out, 3, MPI_INT, 1 - rank, 0, WORLD, &requests[0]);
    MPI_Recv_init(in, 9, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &requests[1]);
    for (int i = 0; i < 10; i++) {
        if (i % 2) MPI_Startall(2, requests);
        else MPI_Start(&requests[0]), MPI_Start(&requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
}

/* Each way 2 * 24, 2 * 48 and 0 bytes, through types that reuse one handle; 4 bytes to oneself. */
static void datatypes(void) {
    for (int blocks = 3; blocks <= 6; blocks += 3) {
        MPI_Datatype strided;
        MPI_Type_vector(blocks, 2, 5, MPI_INT, &strided);
        MPI_Type_commit(&strided);
        MPI_Sendrecv(out, 2, strided, 1 - rank, 0, in, 99, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Type_free(&strided);
    }
    MPI_Sendrecv_replace(out, 0, MPI_INT, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 1, MPI_INT, 0, 0, in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void polls(void) {
    MPI_Request request;
    int flag;
    MPI_Irecv(in, 1, MPI_INT, 1 - rank, 0, WORLD, &request);
    for (int i = 0; i < 30000; i++) {
        MPI_Test(&request, &flag, MPI_STATUS_IGNORE);
        MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &flag, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
    MPI_Send(out, 1, MPI_INT, 1 - rank, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static MPI_Request handed[4][25];

static void *post(void *requests) {
    int tag = ((MPI_Request *)requests - handed[0]) / 25;
    for (int i = 0; i < 25; i++) {
        if (rank == 0) MPI_Isend(out, 1, MPI_INT, 1, tag, WORLD, &handed[tag][i]);
        else MPI_Irecv(&in[tag * 25 + i], 1, MPI_INT, 0, tag, WORLD, &handed[tag][i]);
    }
    return NULL;
}

/* Four threads start 100 messages from 0 to 1, and another completes them. */
static void threads(void) {
    pthread_t all[4];
    for (int i = 0; i < 4; i++) pthread_create(&all[i], NULL, post, handed[i]);
    for (int i = 0; i < 4; i++) {
        pthread_join(all[i], NULL);
        MPI_Waitall(25, handed[i], MPI_STATUSES_IGNORE);
    }
}

static void deadlocks(void) {
    MPI_Recv(in, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE); /* deadlock */
    abort();
}

int main(int argc, char **argv) {
    initialize(strcmp(argv[1], "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    CASE(completions) CASE(no_messages) CASE(truncated) CASE(probes) CASE(persistent)
    CASE(datatypes) CASE(polls) CASE(threads) CASE(deadlocks)
    return 2;
}
