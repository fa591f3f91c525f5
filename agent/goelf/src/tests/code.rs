//! Which code is proven and which is refused. Sites are given in bytes from the function's start.

use super::program::{BASE, Program, SUBJECT, amd64_slow_path, arm64, arm64_slow_path};
use crate::{Address, Arch, Error, ProbeSites, Unproven};

const CMP_RSP_GUARD: &[u8] = &[0x49, 0x3b, 0x66, 0x10];
const CMP_R12_GUARD: &[u8] = &[0x4d, 0x3b, 0x66, 0x10];
/// `push rbp; mov eax, 0xc3c3c3c3; pop rbp; ret`
const BODY: &[u8] = &[0x55, 0xb8, 0xc3, 0xc3, 0xc3, 0xc3, 0x5d, 0xc3];
const JBE_OVER_BODY: &[u8] = &[0x76, 8];
const ARM64_RET: u32 = 0xd65f_03c0;

fn sites(arch: Arch, code: &[u8], depths: &[(u8, i8)]) -> Result<(u64, Vec<u64>), Unproven> {
    let mut binary = Program::new(arch).with("main.f", code, depths).open().unwrap();
    let functions = binary.functions(&["main.f"]).unwrap();
    match binary.probe_sites(&functions["main.f"]) {
        Ok(sites) => Ok((sites.entry.get() - SUBJECT, sites.returns.iter().map(|at| at.get() - SUBJECT).collect())),
        Err(Error::Unproven { reason, .. }) => Err(reason),
        Err(error) => panic!("{error}"),
    }
}

fn frameless(arch: Arch, code: &[u8]) -> Result<(u64, Vec<u64>), Unproven> {
    sites(arch, code, &[(code.len().try_into().unwrap(), 0)])
}

fn after_check(check: &[&[u8]]) -> Result<(u64, Vec<u64>), Unproven> {
    let check = [&check.concat(), JBE_OVER_BODY].concat();
    let depths = [(u8::try_from(check.len()).unwrap() + 1, 0), (6, 8), (8, 0)];
    sites(Arch::Amd64, &amd64_slow_path(SUBJECT, &[&check, BODY].concat()), &depths)
}

fn at(offset: u64) -> Address {
    Address(BASE + SUBJECT + offset)
}

#[test]
fn entry_follows_each_amd64_stack_check_and_ret_bytes_in_operands_are_ignored() {
    let (lea, nop): (&[u8], &[u8]) = (&[0x4c, 0x8d, 0x64, 0x24, 0xf8], &[0x66, 0x90]);
    let mov_sub_jb = &[0x49, 0x89, 0xe4, 0x49, 0x81, 0xec, 0, 0x20, 0, 0, 0x72, 14];
    assert_eq!(after_check(&[CMP_RSP_GUARD]), Ok((6, vec![13])));
    assert_eq!(after_check(&[lea, CMP_R12_GUARD]), Ok((11, vec![18])));
    assert_eq!(after_check(&[lea, nop, CMP_R12_GUARD]), Ok((13, vec![20])));
    assert_eq!(after_check(&[mov_sub_jb, CMP_R12_GUARD]), Ok((18, vec![25])));
}

#[test]
fn entry_is_the_first_instruction_without_a_stack_check() {
    assert_eq!(sites(Arch::Amd64, BODY, &[(1, 0), (6, 8), (1, 0)]), Ok((0, vec![7])));
}

#[test]
fn a_stack_check_that_overwrites_an_argument_is_refused() {
    let lea_rax_cmp_rax = &[0x48, 0x8d, 0x44, 0x24, 0xf8, 0x49, 0x3b, 0x46, 0x10];
    assert_eq!(after_check(&[lea_rax_cmp_rax]), Err(Unproven::UnknownStackCheck));
}

#[test]
fn a_stack_check_must_lead_to_morestack() {
    let calls_beside_it = amd64_slow_path(SUBJECT + 1, &[CMP_RSP_GUARD, &[0x76, 1, 0xc3]].concat());
    assert_eq!(frameless(Arch::Amd64, &calls_beside_it), Err(Unproven::UnknownStackCheck));
}

#[test]
fn code_that_contradicts_its_depth_table_is_refused() {
    let check = |depths| sites(Arch::Amd64, BODY, depths);
    assert_eq!(check(&[(2, 0), (5, 8), (1, 0)]), Err(Unproven::DepthChangeInsideInstruction(at(2))));
    assert_eq!(check(&[(1, 0), (7, 8)]), Err(Unproven::FrameOnStack(at(7))));
    assert_eq!(check(&[(7, 8), (1, 0)]), Err(Unproven::FrameOnStack(at(0))));
    assert_eq!(check(&[(1, 0), (3, 8)]), Err(Unproven::Undecodable(at(1))));
    assert_eq!(check(&[(100, 0)]), Err(Unproven::DepthTable));
    assert_eq!(check(&[]), Err(Unproven::DepthTable));
}

#[test]
fn jumps_that_would_make_probes_miss_or_repeat_are_refused() {
    let (tail_call, into_operand, to_start) = ([0xeb, 0x3e], [0x74, 1, 0xb0, 0xc3, 0xc3], [0x90, 0x75, 0xfd, 0xc3]);
    assert_eq!(frameless(Arch::Amd64, &tail_call), Err(Unproven::StrayJump(at(0))));
    assert_eq!(frameless(Arch::Amd64, &into_operand), Err(Unproven::StrayJump(at(0))));
    assert_eq!(frameless(Arch::Amd64, &to_start), Err(Unproven::EntryInLoop(at(0))));
}

#[test]
fn entry_follows_each_arm64_stack_check() {
    let (load_guard, b_ls, cmp_x17) = (0xf940_0b90, 0x5400_0049, 0xeb10_023f);
    let (sub, mov_x27, subs, b_lo) = (0xd100_43f1, 0xd284_001b, 0xeb3b_63f1, 0x5400_0083);
    let check = |code: &[u32]| frameless(Arch::Arm64, &arm64_slow_path(SUBJECT, code));
    assert_eq!(check(&[load_guard, 0xeb30_63ff, b_ls, ARM64_RET]), Ok((12, vec![12])));
    assert_eq!(check(&[load_guard, sub, cmp_x17, b_ls, ARM64_RET]), Ok((16, vec![16])));
    assert_eq!(check(&[load_guard, mov_x27, subs, b_lo, cmp_x17, b_ls, ARM64_RET]), Ok((24, vec![24])));
    assert_eq!(check(&[load_guard, cmp_x17, b_ls, ARM64_RET]), Err(Unproven::UnknownStackCheck));
}

#[test]
fn an_arm64_constant_that_looks_like_ret_is_no_site() {
    let load_word_after_next = 0x1800_0040;
    assert_eq!(frameless(Arch::Arm64, &arm64(&[load_word_after_next, ARM64_RET, ARM64_RET])), Ok((0, vec![4])));
}

fn frameless_sites(arch: Arch, code: &[u8]) -> ProbeSites {
    let mut binary = Program::new(arch).with("main.f", code, &[(code.len().try_into().unwrap(), 0)]).open().unwrap();
    let functions = binary.functions(&["main.f"]).unwrap();
    binary.probe_sites(&functions["main.f"]).unwrap()
}

/// Whether the second result word is sure to be zero at every return.
fn is_spared(arch: Arch, code: &[u8]) -> bool {
    frameless_sites(arch, code).returns_with(1).is_empty()
}

#[test]
fn a_return_is_spared_only_if_every_way_to_it_clears_the_word() {
    let spared = |code: &[&[u8]]| is_spared(Arch::Amd64, &[&code.concat()[..], &[0xc3]].concat());
    let (clear_it, clear_first, clear_third): (&[u8], &[u8], &[u8]) = (&[0x31, 0xdb], &[0x31, 0xc0], &[0x31, 0xc9]);
    let (xor_another, set_it, jump_over, switch): (&[u8], &[u8], &[u8], &[u8]) =
        (&[0x31, 0xc3], &[0x48, 0x89, 0xc3], &[0x74, 2], &[0xff, 0xe0]);
    assert!(spared(&[clear_it]) && spared(&[set_it, clear_it, clear_third, &[0x90]]));
    assert!(!spared(&[clear_first]) && !spared(&[xor_another]) && !spared(&[clear_it, set_it]));
    assert!(!spared(&[jump_over, clear_it]) && !spared(&[switch, clear_it]));

    let (clear_it, set_it, jump_over, switch) = (0xaa1f_03e1, 0xaa00_03e1, 0xb400_0040, 0xd61f_0060);
    let (restore_frame, free_frame, load_it) = (0xa97f_fbfd, 0x9101_c3ff, 0xf940_0be1);
    let spared = |code: &[u32]| is_spared(Arch::Arm64, &arm64(&[code, &[ARM64_RET]].concat()));
    assert!(spared(&[clear_it, restore_frame, free_frame]));
    assert!(!spared(&[clear_it, set_it]) && !spared(&[clear_it, load_it]) && !spared(&[0xaa1f_03e0]));
    assert!(!spared(&[jump_over, clear_it]) && !spared(&[switch, clear_it]));
}

#[test]
fn the_instruction_after_an_indirect_call_is_a_site() {
    let call_then_test = vec![0xff, 0xd2, 0x48, 0x85, 0xc0, 0xc3];
    for (arch, code, site) in [(Arch::Amd64, call_then_test, 2), (Arch::Arm64, arm64(&[0xd63f_0060, ARM64_RET]), 4)] {
        assert_eq!(
            frameless_sites(arch, &code).after_indirect_calls.iter().map(|at| at.get() - SUBJECT).collect::<Vec<_>>(),
            [site]
        );
    }
}

#[test]
fn a_function_of_another_file_is_refused() {
    let open = |name| Program::new(Arch::Amd64).with_checked(name).open().unwrap();
    let functions = open("main.old").functions(&["main.old"]).unwrap();
    let sites = open("main.new").probe_sites(&functions["main.old"]);
    assert!(matches!(sites, Err(Error::Unproven { reason: Unproven::OtherFile, .. })));
}
