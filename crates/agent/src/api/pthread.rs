//! Threads and children, locks, conditions, barriers and semaphores.

use hetscope_trace::layout::Api;

use crate::call::{Call, Parameters, int, on, peek, plain, word};
use crate::system;

traced! { Some(Api::Pthread);
    pthread_create(thread, attributes, routine, argument) THREAD_CREATE => create(thread, routine);
    pthread_join(thread, result) THREAD_JOIN => on(word(thread));
    pthread_tryjoin_np(thread, result) THREAD_JOIN => on(word(thread));
    pthread_timedjoin_np(thread, result, until) THREAD_JOIN => timed(thread);
    pthread_clockjoin_np(thread, result, clock, until) THREAD_JOIN => timed(thread);
    wait(status) CHILD_WAIT => plain([], |pid| [int(pid)]);
    waitpid(which, status, options) CHILD_WAIT => plain([], |pid| [int(pid)]);
    wait3(status, options, usage) CHILD_WAIT => plain([], |pid| [int(pid)]);
    wait4(which, status, options, usage) CHILD_WAIT => plain([], |pid| [int(pid)]);

    pthread_mutex_lock(lock) LOCK => on(word(lock));
    pthread_mutex_trylock(lock) LOCK => on(word(lock));
    pthread_mutex_timedlock(lock, until) LOCK => timed(lock);
    pthread_mutex_clocklock(lock, clock, until) LOCK => timed(lock);
    pthread_mutex_unlock(lock) UNLOCK => on(word(lock));

    pthread_spin_lock(lock) LOCK => on(word(lock));
    pthread_spin_trylock(lock) LOCK => on(word(lock));
    pthread_spin_unlock(lock) UNLOCK => on(word(lock));

    pthread_rwlock_wrlock(lock) LOCK => on(word(lock));
    pthread_rwlock_trywrlock(lock) LOCK => on(word(lock));
    pthread_rwlock_timedwrlock(lock, until) LOCK => timed(lock);
    pthread_rwlock_clockwrlock(lock, clock, until) LOCK => timed(lock);
    pthread_rwlock_rdlock(lock) LOCK_SHARED => on(word(lock));
    pthread_rwlock_tryrdlock(lock) LOCK_SHARED => on(word(lock));
    pthread_rwlock_timedrdlock(lock, until) LOCK_SHARED => timed(lock);
    pthread_rwlock_clockrdlock(lock, clock, until) LOCK_SHARED => timed(lock);
    pthread_rwlock_unlock(lock) UNLOCK => on(word(lock));

    // glibc has two families of conditions, with different layouts.
    pthread_cond_wait "@@" "GLIBC_2.3.2" (condition, lock) CONDITION_WAIT => wait(condition, lock);
    pthread_cond_wait "@" "GLIBC_2.2.5" (condition, lock) CONDITION_WAIT => wait(condition, lock);
    pthread_cond_timedwait "@@" "GLIBC_2.3.2" (condition, lock, until) CONDITION_WAIT => wait(condition, lock);
    pthread_cond_timedwait "@" "GLIBC_2.2.5" (condition, lock, until) CONDITION_WAIT => wait(condition, lock);
    pthread_cond_clockwait(condition, lock, clock, until) CONDITION_WAIT => wait(condition, lock);
    pthread_cond_signal "@@" "GLIBC_2.3.2" (condition) CONDITION_SIGNAL => on(word(condition));
    pthread_cond_signal "@" "GLIBC_2.2.5" (condition) CONDITION_SIGNAL => on(word(condition));
    pthread_cond_broadcast "@@" "GLIBC_2.3.2" (condition) CONDITION_SIGNAL => on(word(condition));
    pthread_cond_broadcast "@" "GLIBC_2.2.5" (condition) CONDITION_SIGNAL => on(word(condition));

    pthread_barrier_init(barrier, attributes, count) BARRIER_INIT
        => plain([word(barrier)], |error| [word(barrier), int(count), int(error)]);
    pthread_barrier_wait(barrier) BARRIER => plain([word(barrier)], |_| [word(barrier)]);

    sem_wait(semaphore) SEMAPHORE_WAIT => with_errno(semaphore);
    sem_trywait(semaphore) SEMAPHORE_WAIT => with_errno(semaphore);
    sem_timedwait(semaphore, until) SEMAPHORE_WAIT => with_errno(semaphore);
    sem_clockwait(semaphore, clock, until) SEMAPHORE_WAIT => with_errno(semaphore);
    sem_post(semaphore) SEMAPHORE_POST => with_errno(semaphore);
}

#[inline(always)]
unsafe fn create(call: Call<impl Parameters>, thread: usize, routine: usize) -> usize {
    // SAFETY: on success the call has stored the thread's handle.
    unsafe {
        plain(call, [word(routine)], |error| match int(error) {
            0 => [word(routine), peek(thread), 0],
            error => [word(routine), 0, error],
        })
    }
}

#[inline(always)]
unsafe fn timed(call: Call<impl Parameters>, object: usize) -> usize {
    // SAFETY: reads nothing.
    unsafe { plain(call, [word(object), 0, 1], |error| [word(object), int(error)]) }
}

#[inline(always)]
unsafe fn wait(call: Call<impl Parameters>, condition: usize, lock: usize) -> usize {
    let (condition, lock) = (word(condition), word(lock));
    // SAFETY: reads nothing.
    unsafe { plain(call, [condition, lock], |error| [condition, lock, int(error)]) }
}

#[inline(always)]
unsafe fn with_errno(call: Call<impl Parameters>, object: usize) -> usize {
    let error = |result| if int(result) == 0 { 0 } else { system::errno() as u64 };
    // SAFETY: reads nothing.
    unsafe { plain(call, [word(object)], |result| [word(object), error(result)]) }
}
